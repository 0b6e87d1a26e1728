"""From raw poses to results: scoring, suppression, merging, and the search for their settings."""
