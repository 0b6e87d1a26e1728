"""One module a format, each only turning files into the model and back."""
