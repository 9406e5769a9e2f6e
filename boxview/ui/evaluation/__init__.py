"""The Evaluation view. Importing its plots imports pyqtgraph, so do that on first use."""
