"""The virtual grid of tiles that Gallery and Crops share."""
