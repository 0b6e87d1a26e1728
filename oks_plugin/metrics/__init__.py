"""Similarity, matching, AP, PCK and their intervals."""
