"""The Statistics view. Importing its modules imports pyqtgraph, so do that on first use."""
