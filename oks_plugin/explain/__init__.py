"""Why points are lost: each guess is repaired, and what comes back is measured."""
