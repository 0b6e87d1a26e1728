"""Each command is one job here, with its function, result, text, JSON and page."""
