"""Text, JSON, tables, plots and pages, from results alone."""
