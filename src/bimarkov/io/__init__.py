"""Files: tables of data, and saved models."""

from bimarkov.io.atomic import replacing
from bimarkov.io.options import KINDS, Kind
from bimarkov.io.reading import Reading, read, read_table
from bimarkov.io.writing import write, write_columns

__all__ = ["KINDS", "Kind", "Reading", "read", "read_table", "replacing", "write", "write_columns"]
