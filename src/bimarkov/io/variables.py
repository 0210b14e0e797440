"""Arrays and named variables as columns, and so NumPy's .npy and .npz files. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.errors import InputError
from bimarkov.io.layout import check_width
from bimarkov.io.options import Options, option
from bimarkov.io.typed_table import Typed, check_entries
from bimarkov.words import listed


def read_npy(content: bytes, name: str, _: Options) -> list[Typed]:
    return array_columns(_npy(io.BytesIO(content), name), "", name)


def read_npz(content: bytes, name: str, options: Options) -> list[Typed]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    arrays = {member.removesuffix(".npy"): _npy(archive.open(member), name) for member in archive.namelist()}
    return variable_columns(arrays, name, options)


def array_columns(array: NDArray[Any], label: str, name: str) -> list[Typed]:
    """A vector as one column, or the fields or columns of an array. A matrix's longer side runs down the rows."""
    if isinstance(array, np.ma.MaskedArray) and not array.dtype.names:
        array = np.array(array.tolist(), object)
    array = np.atleast_1d(np.asarray(array).squeeze())
    if array.dtype.names and array.ndim == 1:
        return [column for field in array.dtype.names for column in array_columns(array[field], field, name)]
    if array.dtype.kind == "U":  # only this conversion checks that the bytes are characters
        array = array.astype(array.dtype.newbyteorder("=")).astype(np.dtypes.StringDType())
    if array.ndim == 1:
        return [Typed(label, array)]
    if array.ndim > 2:
        raise InputError(f"{name} holds an array of shape {array.shape}. Give a vector or a matrix.")
    check_width(min(array.shape), name)
    columns = array if array.shape[0] < array.shape[1] else array.T
    return [Typed(f"{label}_{i}" if label else "", column) for i, column in enumerate(columns)]


def _npy(file: IO[bytes], name: str) -> NDArray[Any]:
    formats = np.lib.format
    header = formats.read_array_header_1_0 if formats.read_magic(file) == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        raise InputError(f"{name} holds Python objects, and loading those can run code. Save an array of numbers.")
    check_entries(math.prod(shape) * max(1, dtype.itemsize // 8), name)
    file.seek(0)
    return formats.read_array(file, allow_pickle=False)


def is_ragged(array: NDArray[Any]) -> bool:
    """Whether this is a cell array of numeric vectors, such as a spike train for each trial."""
    if array.dtype.kind != "O" or array.ndim != 1:
        return False
    cells = list(map(np.asarray, array))
    return max((cell.ndim for cell in cells), default=0) == 1 and all(cell.dtype.kind in "iuf" for cell in cells)


def variable_columns(arrays: Mapping[str, NDArray[Any]], name: str, options: Options) -> list[Typed]:
    """The variable asked for; or the only one; or vectors of one length, side by side. Scalars are passed over."""
    arrays = {key: array.squeeze() for key, array in arrays.items() if array.size > 1}
    if not arrays:
        raise InputError(
            f"{name} has no vector or matrix. Save the data as one: tables and struct arrays cannot be read."
        )
    remedy = f"Give the {option('variable')}: {listed(map(repr, arrays))}."
    if options.variable is not None:
        if options.variable not in arrays:
            raise InputError(f"{name} has no vector or matrix {options.variable!r}. {remedy}")
        arrays = {options.variable: arrays[options.variable]}
    key, first = next(iter(arrays.items()))
    if len(arrays) == 1 and is_ragged(first):
        records = np.repeat([f"r{i}" for i in range(len(first))], list(map(np.size, first)))
        return [Typed("record", records), Typed(key, np.hstack(list(first)))]
    if len(arrays) > 1 and any(array.shape != (len(first),) or is_ragged(array) for array in arrays.values()):
        raise InputError(f"{name} has {len(arrays)} variables that do not make one table. {remedy}")
    # A matrix's name, such as "dwells", says nothing about any one of its columns.
    return [each for key, array in arrays.items() for each in array_columns(array, key * (array.ndim == 1), name)]
