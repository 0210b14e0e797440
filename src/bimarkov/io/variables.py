"""Files of arrays: NumPy's .npy and .npz, and MATLAB's .mat. Nothing is ever unpickled."""

import io
import math
import zipfile
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bimarkov.errors import InputError
from bimarkov.io.extras import import_extra
from bimarkov.io.layout import check_width
from bimarkov.io.options import Options, option
from bimarkov.io.typed_table import Typed, check_entries
from bimarkov.words import listed

MATLAB_NUMBERS = (b"double", b"single", b"int", b"uint", b"logical")


def read_npy(content: bytes, name: str, _: Options) -> list[Typed]:
    return array_columns(_npy(io.BytesIO(content), name), "", name)


def read_npz(content: bytes, name: str, options: Options) -> list[Typed]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    arrays = {member.removesuffix(".npy"): _npy(archive.open(member), name) for member in archive.namelist()}
    return _chosen(arrays, name, options)


def read_mat(content: bytes, name: str, options: Options) -> list[Typed]:
    if content.startswith(b"MATLAB 7.3"):
        with import_extra("h5py", "matlab", name).File(io.BytesIO(content)) as file:
            return _chosen(dict(_hdf5_variables(file, name)), name, options)
    from scipy.io import loadmat, whosmat

    stream: Any = io.BytesIO(content)
    shapes: list[tuple[int, ...]] = [shape for _, shape, _ in whosmat(stream)]
    check_entries(sum(map(math.prod, shapes)), name)
    return _chosen(dict(_mat_variables(loadmat(stream, simplify_cells=True))), name, options)


def array_columns(array: NDArray[Any], label: str, name: str) -> list[Typed]:
    """A vector as one column, or the fields or columns of an array. A matrix's longer side runs down the rows."""
    if isinstance(array, np.ma.MaskedArray) and not array.dtype.names:
        array = np.array(array.tolist(), object)
    array = np.atleast_1d(np.asarray(array).squeeze())
    if array.dtype.names and array.ndim == 1:
        return [column for field in array.dtype.names for column in array_columns(array[field], field, name)]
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


def _mat_variables(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays of numbers or text, those in structs under dotted names."""
    for key, value in struct.items():
        if isinstance(value, dict):
            yield from _mat_variables(value, f"{prefix}{key}.")
        elif isinstance(value, np.ndarray) and not key.startswith("__") and _is_plain(value):
            yield prefix + key, value


def _is_plain(array: NDArray[Any]) -> bool:
    if array.dtype.kind == "O":
        return all(map(np.isscalar, array.flat)) or _is_ragged(array)
    return array.dtype.kind != "V"


def _is_ragged(array: NDArray[Any]) -> bool:
    """Whether this is a cell array of numeric vectors, such as a spike train for each trial."""
    if array.dtype.kind != "O" or array.ndim != 1:
        return False
    cells = list(map(np.asarray, array))
    return max((cell.ndim for cell in cells), default=0) == 1 and all(cell.dtype.kind in "iuf" for cell in cells)


def _hdf5_variables(file: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    paths: list[str] = []
    file.visit(paths.append)
    arrays = {path: file[path] for path in paths if not path.startswith("#") and hasattr(file[path], "shape")}
    check_entries(sum(array.size for array in arrays.values()), name)
    for path, array in arrays.items():
        stored_here = not (array.external or array.is_virtual or "MATLAB_empty" in array.attrs)
        if stored_here and array.attrs.get("MATLAB_class", b"").startswith(MATLAB_NUMBERS):
            yield path.replace("/", "."), array[()].T


def _chosen(arrays: Mapping[str, NDArray[Any]], name: str, options: Options) -> list[Typed]:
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
    if len(arrays) == 1 and _is_ragged(first):
        records = np.repeat([f"r{i}" for i in range(len(first))], list(map(np.size, first)))
        return [Typed("record", records), Typed(key, np.hstack(list(first)))]
    if len(arrays) > 1 and any(array.shape != (len(first),) or _is_ragged(array) for array in arrays.values()):
        raise InputError(f"{name} has {len(arrays)} variables that do not make one table. {remedy}")
    # A matrix's name, such as "dwells", says nothing about any one of its columns.
    return [each for key, array in arrays.items() for each in array_columns(array, key * (array.ndim == 1), name)]
