"""Finds the labels that are likely to be wrong. What is fitted, is fitted to the given files.

The constants in this folder come from no theory. They were set by hand, with the planted faults of
`docs/audit.md` in view. Lengths are in roots of the object's area, and odds are natural logarithms.
"""
