"""The one reader behind every command."""

from graphssl.readers.dataset import Dataset, Request
from graphssl.readers.dispatch import FORMATS, read_dataset

__all__ = ["FORMATS", "Dataset", "Request", "read_dataset"]
