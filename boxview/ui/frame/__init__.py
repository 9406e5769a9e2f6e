"""The fixed parts of the window, which features fill."""
