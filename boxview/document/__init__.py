"""One open dataset: loading, edits, history, saving, recovery and export."""
