"""One file for each explanation: what shows it, how it is repaired, and what to tell the user."""
