"""What formats share in finding a dataset: folders, pairing of labels with images, splits."""
