"""What only the hook can do: read the config and the checkpoint, and run the model again."""
