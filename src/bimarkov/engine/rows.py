"""Pointers through which kernels read and write lanes: `p[i]`, `p[i] = x` and `p + k`. No index is checked."""

import operator
import threading
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bimarkov.engine.lanes import WIDTH, fold, pack, plain_type, unpack, wide_type
from bimarkov.engine.precision import PLAIN, Numbers
from bimarkov.engine.vectors import Plain, Wide

SUM_WIDTH = WIDTH // 4  # running sums keep fewer lanes, so that a large matrix of them stays in the cache

Rows: TypeAlias = Any
"""A pointer to lanes. It exists only inside kernels."""


class _Scratch(threading.local):
    memory: Numbers = np.empty(0)


_scratch = _Scratch()


def scratch(count: int, dtype: np.dtype[Any]) -> Numbers:
    """Room for at least `count` rows, aligned for vector loads. It is this thread's until the thread next asks."""
    size = count * WIDTH * dtype.itemsize
    if len(_scratch.memory) * PLAIN.itemsize < size:
        memory = np.empty(size + 64, np.uint8)
        _scratch.memory = memory[-memory.ctypes.data % 64 :][:size].view(PLAIN)
    return _scratch.memory if dtype == PLAIN else _scratch.memory.view(dtype)


class RowsType(types.Type):  # type: ignore[misc]
    """A pointer to items of `width` lanes, `spacing` floats apart. A wide item's exponents follow at `spacing`."""

    def __init__(self, number: Any, width: int, spacing: int) -> None:
        self.number, self.width, self.spacing = number, width, spacing
        self.parts = 2 if number == wide_type else 1
        super().__init__(f"Rows({number}, {width}, {spacing})")

    def addresses(self, builder: Any, pointer: Any, index: Any) -> list[Any]:
        item = builder.gep(pointer, [builder.mul(index, index.type(self.parts * self.spacing))])
        vector = ir.VectorType(ir.DoubleType(), self.width).as_pointer()
        return [
            builder.bitcast(builder.gep(item, [index.type(part * self.spacing)]), vector) for part in range(self.parts)
        ]

    def load(self, builder: Any, pointer: Any, index: Any) -> Any:
        parts = [Plain(builder, builder.load(at, align=8)) for at in self.addresses(builder, pointer, index)]
        return Wide(*parts) if self.number == wide_type else parts[0]

    def store(self, builder: Any, pointer: Any, index: Any, vector: Any) -> None:
        parts = (vector.mantissa, vector.exponent) if self.number == wide_type else (vector,)
        for part, at in zip(parts, self.addresses(builder, pointer, index), strict=True):
            builder.store(part.value, at, align=8)

    def adopt(self, vector: Any) -> Any:
        """The vector as this pointer's kind of number."""
        return vector.wide() if self.number == wide_type else vector.plain()


@register_model(RowsType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.DoubleType().as_pointer())


def _index(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return context.cast(builder, values[1], signature.args[1], types.intp)


type_callable(operator.getitem)(lambda _: lambda p, _i: p.number if isinstance(p, RowsType) else None)
type_callable(operator.setitem)(lambda _: lambda p, _i, _x: types.none if isinstance(p, RowsType) else None)
for _symbol in (operator.add, operator.iadd, operator.sub, operator.isub):
    type_callable(_symbol)(lambda _: lambda p, _k: p if isinstance(p, RowsType) else None)


@lower_builtin(operator.getitem, RowsType, types.Integer)
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    vector = signature.args[0].load(builder, values[0], _index(context, builder, signature, values))
    return pack(builder, vector.pick([lane % vector.width for lane in range(WIDTH)]))


@lower_builtin(operator.setitem, RowsType, types.Integer, types.Any)
def _set(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = signature.args[0]
    vector = pointer.adopt(unpack(context, builder, signature.args[2], values[2])).pick(list(range(pointer.width)))
    pointer.store(builder, values[0], _index(context, builder, signature, values), vector)
    return context.get_dummy_value()


def _move(builder: Any, pointer: RowsType, address: Any, count: Any) -> Any:
    return builder.gep(address, [builder.mul(count, count.type(pointer.parts * pointer.spacing))])


@lower_builtin(operator.add, RowsType, types.Integer)
@lower_builtin(operator.iadd, RowsType, types.Integer)
def _forward(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _move(builder, signature.args[0], values[0], _index(context, builder, signature, values))


@lower_builtin(operator.sub, RowsType, types.Integer)
@lower_builtin(operator.isub, RowsType, types.Integer)
def _back(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _move(builder, signature.args[0], values[0], builder.neg(_index(context, builder, signature, values)))


def _pointer_into(array: Any, width: int) -> Any:
    if array.layout != "C":
        return None

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(
            context.make_array(array)(context, builder, values[0]).data, ir.DoubleType().as_pointer()
        )

    return RowsType(wide_type if array.dtype == types.complex128 else plain_type, width, width)(array), emit


def _same_address(_context: Any, _builder: Any, _signature: Any, values: Any) -> Any:
    return values[0]


@intrinsic
def rows(_: Any, array: Any) -> Any:
    """An array as rows of WIDTH numbers."""
    return _pointer_into(array, WIDTH)


@intrinsic
def entries(_: Any, array: Any) -> Any:
    """An array's numbers one by one. Reading one fills every lane with it, and writing stores lane 0."""
    return _pointer_into(array, 1)


@intrinsic
def plain_rows(_: Any, pointer: Any) -> Any:
    """The same memory, used for rows of plain numbers."""
    return RowsType(plain_type, WIDTH, WIDTH)(pointer), _same_address


@intrinsic
def wide_rows(_: Any, pointer: Any) -> Any:
    """The same memory, used for rows of wide numbers."""
    return RowsType(wide_type, WIDTH, WIDTH)(pointer), _same_address


@intrinsic
def rows_like(_: Any, model: Any, pointer: Any) -> Any:
    """The same memory, used for rows of the same kind as `model`'s."""
    return RowsType(model.number, WIDTH, WIDTH)(model, pointer), lambda _context, _builder, _, values: values[1]


@intrinsic
def store_bytes(_: Any, array: Any, row: Any, x: Any) -> Any:
    """Write lanes of whole numbers below 256 to a row of WIDTH bytes."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words, octets = (ir.VectorType(ir.IntType(bits), WIDTH) for bits in (32, 8))
        data = builder.bitcast(context.make_array(array)(context, builder, values[0]).data, octets.as_pointer())
        builder.store(builder.trunc(builder.fptosi(values[2], words), octets), builder.gep(data, [values[1]]), align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, plain_type), emit


@intrinsic
def sums(_: Any, pointer: Any) -> Any:
    """The same memory, used for running sums. See `add_to` and `sum_at`."""
    return RowsType(pointer.number, SUM_WIDTH, SUM_WIDTH)(pointer), _same_address


@intrinsic
def one_lane(_: Any, pointer: Any, lane: Any) -> Any:
    """One lane of some rows, read and written like `entries`."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]])

    return RowsType(pointer.number, 1, pointer.spacing)(pointer, types.intp), emit


@intrinsic
def add_to(_: Any, pointer: Any, index: Any, x: Any) -> Any:
    """Add all the lanes of `x` to a running sum."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = pointer.adopt(unpack(context, builder, x, values[2]))
        total = pointer.load(builder, values[0], values[1])
        for start in range(0, WIDTH, pointer.width):
            total = total + vector.pick(list(range(start, start + pointer.width)))
        pointer.store(builder, values[0], values[1], total)
        return context.get_dummy_value()

    return types.none(pointer, types.intp, x), emit


@intrinsic
def sum_at(_: Any, pointer: Any, index: Any) -> Any:
    """A running sum's total, in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return pack(builder, fold(pointer.load(builder, *values), 1).pick([0] * WIDTH))

    return pointer.number(pointer, types.intp), emit
