"""A module, or a folder, for each thing that the window can do."""
