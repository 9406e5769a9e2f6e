"""Exporting a dataset: what goes out, in which splits, and where it may go."""
