"""Drawing a dataset into files: annotated images, contact sheets and the HTML report."""
