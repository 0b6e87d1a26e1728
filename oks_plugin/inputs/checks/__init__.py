"""The model in, findings out."""
