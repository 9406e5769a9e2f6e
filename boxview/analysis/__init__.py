"""Questions about a dataset: filters, checks, statistics and metrics."""
