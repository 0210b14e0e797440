"""Bundles: 16 numbers that belong together, such as the terms of one series, which kernels handle as one vector.

The lanes elsewhere carry separate recursions, and their number depends on the processor. Where there are more than
16, a bundle is repeated across them.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from bimarkov.engine.lanes import WIDTH, fold, pack, plain_type
from bimarkov.engine.rows import RowsType
from bimarkov.engine.vectors import Plain

BUNDLE = 16


@intrinsic
def bundles(_: Any, pointer: Any) -> Any:
    """The same memory, used for bundles."""
    return RowsType(pointer.number, BUNDLE, BUNDLE)(pointer), lambda _context, _builder, _, values: values[0]


@intrinsic
def bundled(_: Any, pointer: Any) -> Any:
    """The bundle of the first items of `one_lane`, which are plain numbers."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = ir.Constant(ir.VectorType(ir.DoubleType(), WIDTH), None)
        for lane in range(WIDTH):
            item = pointer.load(builder, values[0], ir.IntType(64)(lane % BUNDLE))
            vector = builder.insert_element(vector, item.first(), ir.IntType(32)(lane))
        return vector

    return plain_type(pointer), emit


@intrinsic
def fitted_to(_: Any, pointer: Any, x: Any) -> Any:
    """A plain bundle as an item for this pointer: itself, or its sum if the items are single numbers."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        item = fold(Plain(builder, values[1]).pick(list(range(BUNDLE))), pointer.width)
        return pack(builder, item.pick([lane % item.width for lane in range(WIDTH)]))

    return plain_type(pointer, x), emit
