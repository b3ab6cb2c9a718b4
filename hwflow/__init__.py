"""From a dataset to verified fabrication files for optical neural networks."""
