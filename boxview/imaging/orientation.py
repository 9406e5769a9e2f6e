"""Carrying coordinates from a photo's stored pixels into its upright picture."""

import numpy as np

from boxview.model.arrays import Floats


def upright_points(points: Floats, stored_size: tuple[int, int], orientation: int) -> Floats:
    """Take and return points of shape (..., 2)."""
    x, y = points[..., 0], points[..., 1]
    if orientation in (2, 3, 7, 8):
        x = stored_size[0] - x
    if orientation in (3, 4, 6, 7):
        y = stored_size[1] - y
    return np.stack([y, x] if orientation > 4 else [x, y], axis=-1)
