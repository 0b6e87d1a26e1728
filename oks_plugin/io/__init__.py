"""COCO files, metainfo and results, in and out, and the checks on them."""
