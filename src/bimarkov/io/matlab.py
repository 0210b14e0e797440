"""MATLAB's .mat files: SciPy reads those up to version 7, and h5py those of version 7.3."""

import io
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.io.content import MOST_BYTES, check_size
from bimarkov.io.extras import import_extra
from bimarkov.io.options import Options
from bimarkov.io.typed_table import Typed, check_entries
from bimarkov.io.variables import is_ragged, variable_columns

MATLAB_NUMBERS = (b"double", b"single", b"int", b"uint", b"logical")
HEADER = 128  # bytes
PLAIN_TYPES, ARRAY, COMPRESSED = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}, 14, 15  # of an element
TEXT, SPARSE, NUMBERS, OPAQUE = 4, 5, range(6, 16), 17  # classes of array; the others hold arrays in turn
COMPLEX = 0x800  # among an array's flags


def read_mat(content: bytes, name: str, options: Options) -> list[Typed]:
    if content.startswith(b"MATLAB 7.3"):
        with import_extra("h5py", "matlab", name).File(io.BytesIO(content)) as file:
            return variable_columns(dict(_hdf5_variables(file, name)), name, options)
    from scipy.io import loadmat

    _check_variables(content, name)
    stream: Any = io.BytesIO(content)
    return variable_columns(dict(_variables(loadmat(stream, simplify_cells=True))), name, options)


def _check_variables(content: bytes, name: str) -> None:
    """SciPy trusts each element's type and size: a wrong one crashes the process, or takes all its memory."""
    order, size, entries = "<" if content[HEADER - 2 : HEADER] == b"IM" else ">", 0, 0
    for sort, body in _elements(memoryview(content)[HEADER:], order):
        if sort == COMPRESSED:
            unpacked = zlib.decompressobj().decompress(body, MOST_BYTES + 1 - size)
            check_size(size := size + len(unpacked), name)
            entries += sum(_entries(array, order) for _, array in _elements(memoryview(unpacked), order))
        else:
            entries += _entries(body, order)
        check_entries(entries, name)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type and the body of each."""
    at = 0
    while at < len(data):
        sort, size = struct.unpack_from(order + "II", data, at)
        if sort >> 16:  # a small element shares these eight bytes with its tag
            (size, sort), begin, end = divmod(sort, 2**16), at + 4, at + 8
        else:
            begin, end = at + 8, at + 8 + size + (0 if sort == COMPRESSED else -size % 8)
        if sort not in (*PLAIN_TYPES, ARRAY, COMPRESSED) or begin + size > min(end, len(data)):
            raise ValueError("an element has an unknown type, or is cut short")
        yield sort, data[begin : begin + size]
        at = end


def _entries(array: memoryview, order: str) -> int:
    """How many an array has, with those of the arrays in it."""
    if not (parts := list(_elements(array, order))):
        return 0
    (_, head), (_, shape), *_ = parts
    flags, _ = struct.unpack(order + "II", head)
    sort = flags & 0xFF
    count = 1 if sort in (SPARSE, OPAQUE) else math.prod(np.frombuffer(shape, order + "u4").tolist())
    is_whole = count <= len(array)
    if sort in (TEXT, SPARSE, *NUMBERS):  # flags, shape, name, any indices, and then real and imaginary parts
        needed = 4 + 2 * (sort == SPARSE) + bool(flags & COMPLEX)
        is_whole &= len(parts) == needed and all(each in PLAIN_TYPES for each, _ in parts)
    if not is_whole:
        raise ValueError("an array does not hold what its header promises")
    return count + sum(_entries(body, order) for each, body in parts if each == ARRAY)


def _variables(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of numbers or text, those in structs under dotted names."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _variables(value, f"{prefix}{key}.")
        elif isinstance(value, np.ndarray) and not key.startswith("__") and _is_plain(value):
            yield prefix + key, value


def _is_plain(array: NDArray[Any]) -> bool:
    if array.dtype.kind == "O":
        return all(map(np.isscalar, array.flat)) or is_ragged(array)
    return array.dtype.kind != "V"


def _hdf5_variables(file: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    paths: list[str] = []
    file.visit(paths.append)
    arrays = {path: file[path] for path in paths if not path.startswith("#") and hasattr(file[path], "shape")}
    check_entries(sum(array.size for array in arrays.values()), name)
    for path, array in arrays.items():
        stored_here = not (array.external or array.is_virtual or "MATLAB_empty" in array.attrs)
        if stored_here and array.attrs.get("MATLAB_class", b"").startswith(MATLAB_NUMBERS):
            yield path.replace("/", "."), array[()].T
