"""An open dataset tied to its files: reading any codec's into the model, and patching them."""
