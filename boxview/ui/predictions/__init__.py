"""A model's predictions in the window: loading, the overlay, accepting and exporting."""
