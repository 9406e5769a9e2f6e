"""Image sizes, EXIF orientation and decoding."""
