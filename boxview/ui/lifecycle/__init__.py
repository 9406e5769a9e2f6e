"""A dataset on its way into and out of the window: opening, saving and closing."""
