"""Skeletons, annotations, predictions and findings: typed arrays that know no file format."""
