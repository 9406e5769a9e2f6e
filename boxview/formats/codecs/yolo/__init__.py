"""YOLO and its relatives: one text file of rows per image."""
