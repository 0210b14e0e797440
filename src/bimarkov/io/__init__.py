"""Files: tables of data, and saved models."""

from bimarkov.io.atomic import replacing
from bimarkov.io.model_files import from_document, load, save, to_document
from bimarkov.io.options import KINDS, Kind, Options
from bimarkov.io.reading import Reading, read, read_table
from bimarkov.io.writing import write, write_columns

__all__ = [
    "KINDS",
    "Kind",
    "Options",
    "Reading",
    "from_document",
    "load",
    "read",
    "read_table",
    "replacing",
    "save",
    "to_document",
    "write",
    "write_columns",
]
