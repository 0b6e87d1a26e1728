"""Skeletons, instances as flat arrays, similarity, matching and AP. NumPy only."""
