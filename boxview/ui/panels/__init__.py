"""The lists and forms around the centre view."""
