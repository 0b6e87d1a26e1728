"""The one sequence from sources to checked labels and poses."""
