"""Boxes, images, classes and problems, with no knowledge of files or Qt."""
