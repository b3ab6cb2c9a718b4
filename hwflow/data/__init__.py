"""Datasets, and the tables and arrays that users hand in."""

from hwflow.data.dataset import Dataset, Split
from hwflow.data.sources import load_dataset

__all__ = ["Dataset", "Split", "load_dataset"]
