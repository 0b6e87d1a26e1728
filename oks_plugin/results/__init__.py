"""What each workflow found, as numbers."""
