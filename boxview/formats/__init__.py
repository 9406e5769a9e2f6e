"""Label formats: finding, reading, patching and writing."""
