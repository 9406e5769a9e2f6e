"""The picture with its boxes, and the mouse tools that edit them."""
