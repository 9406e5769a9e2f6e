"""Building blocks that know nothing of datasets."""
