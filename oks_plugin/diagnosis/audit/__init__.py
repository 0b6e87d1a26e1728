"""Finds the labels that are likely to be wrong. What is fitted, is fitted to the given files."""
