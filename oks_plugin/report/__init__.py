"""Renders results as log tables, JSON, CSV and HTML. Nothing here measures AP."""
