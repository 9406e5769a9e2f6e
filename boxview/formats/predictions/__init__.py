"""Files of a model's output. They are read beside a dataset, and never patched."""
