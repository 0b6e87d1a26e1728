"""COCO keypoint annotations and results."""
