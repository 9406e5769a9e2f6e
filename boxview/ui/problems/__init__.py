"""The Problems panel, and what it offers to do about each kind."""
