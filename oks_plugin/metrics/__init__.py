"""Similarity, matching, AP, PCK and the bootstrap."""
