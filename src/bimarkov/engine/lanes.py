"""Numba values that hold WIDTH numbers side by side, so that a kernel reads like scalar code and runs WIDTH times.

Lanes are *plain* (float64) or *wide* (an exponent per number, for when underflow would change the answer).
Arithmetic takes either, and scalars too; the result is wide if any operand is. Comparing plain lanes gives a mask.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bimarkov.engine.vectors import Plain, Wide

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 32 if "+avx512f" in _FEATURES else 16  # four vector registers: enough to hide latency, too few to spill

Lanes: TypeAlias = Any
"""Plain or wide lanes. They exist only inside kernels."""


class LanesType(types.Type):  # type: ignore[misc]
    """Plain lanes, wide lanes or a mask."""


plain_type, wide_type, mask_type = LanesType("Plain"), LanesType("Wide"), LanesType("Mask")
_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_LAYOUTS = {
    plain_type: _FLOATS,
    wide_type: ir.LiteralStructType([_FLOATS, _FLOATS]),
    mask_type: ir.VectorType(ir.IntType(1), WIDTH),
}


@register_model(LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LAYOUTS[numba_type])


def unpack(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """A kernel's value as a vector to compute with. Masks pass through."""
    if numba_type == wide_type:
        return Wide(*(Plain(builder, builder.extract_value(value, part)) for part in range(2)))
    if isinstance(numba_type, types.Number):
        return Plain.spread(builder, context.cast(builder, value, numba_type, types.float64), WIDTH)
    return Plain(builder, value) if numba_type == plain_type else value


def pack(builder: Any, vector: Any) -> Any:
    """The inverse of `unpack`."""
    if isinstance(vector, Wide):
        pair = builder.insert_value(ir.Constant(_LAYOUTS[wide_type], None), vector.mantissa.value, 0)
        return builder.insert_value(pair, vector.exponent.value, 1)
    return vector.value if isinstance(vector, Plain) else vector


def _emitter(compute: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's code generator for a function of vectors, which are all made wide if the result is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = [unpack(context, builder, *pair) for pair in zip(signature.args, values, strict=True)]
        if signature.return_type == wide_type:
            vectors = [vector.wide() if isinstance(vector, Plain) else vector for vector in vectors]
        return pack(builder, compute(*vectors))

    return emit


def _widest(*operands: Any) -> Any:
    return wide_type if wide_type in operands else plain_type


def _define(symbol: Any, compute: Callable[..., Any], result: Callable[..., Any]) -> None:
    def typer(x: Any, y: Any) -> Any:
        numeric = all(z in (plain_type, wide_type) or isinstance(z, types.Number) for z in (x, y))
        return result(x, y) if numeric and (isinstance(x, LanesType) or isinstance(y, LanesType)) else None

    type_callable(symbol)(lambda _: typer)
    for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(symbol, *operands)(_emitter(compute))


def _define_comparison(symbol: Any, relation: str) -> None:
    _define(symbol, lambda x, y: x.plain().compare(relation, y.plain()), lambda *_: mask_type)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), getattr(operator, _name), _widest)
for _name, _relation in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define_comparison(getattr(operator, _name), _relation)


def fold(vector: Any, width: int, combine: Callable[[Any, Any], Any] = operator.add) -> Any:
    """Combine the two halves of a vector until `width` lanes are left."""
    while vector.width > width:
        half = vector.width // 2
        vector = combine(vector.pick(list(range(half))), vector.pick(list(range(half, 2 * half))))
    return vector


@intrinsic
def plain(_: Any, x: Any) -> Any:
    """A scalar, or lanes of either kind, as plain lanes."""
    return plain_type(x), _emitter(lambda x: x.plain())


@intrinsic
def wide(_: Any, x: Any) -> Any:
    """A scalar, or lanes of either kind, as wide lanes."""
    return wide_type(x), _emitter(lambda x: x)


@intrinsic
def like(_: Any, model: Any, x: Any) -> Any:
    """`x` as lanes of the same kind as `model`."""
    return model(model, x), _emitter(lambda _, x: x if model == wide_type else x.plain())


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    """`x` in the lanes where the mask holds, and `y` in the others."""
    return _widest(x, y)(mask, x, y), _emitter(lambda mask, x, y: x.where(mask, y))


@intrinsic
def larger(_: Any, x: Any, y: Any) -> Any:
    """The larger in each lane, and `y` where `x` is NaN."""
    return plain_type(x, y), _emitter(lambda x, y: x.plain().at_least(y.plain()))


@intrinsic
def floor(_: Any, x: Any) -> Any:
    return plain_type(x), _emitter(lambda x: x.floor())


@intrinsic
def exp_like(_: Any, model: Any, x: Any) -> Any:
    """exp(x) for plain `x`, as lanes of the same kind as `model`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        power = unpack(context, builder, x, values[1])
        return pack(builder, Wide.exp(power) if model == wide_type else power.exp())

    return model(model, x), emit


@intrinsic
def log(_: Any, x: Any) -> Any:
    """The natural logarithm of a non-negative number, as plain lanes."""
    return plain_type(x), _emitter(lambda x: x.wide().log())


@intrinsic
def first(_: Any, x: Any) -> Any:
    """Lane 0, as a float."""
    return types.float64(x), _emitter(lambda x: x.plain().first())


@intrinsic
def greatest(_: Any, x: Any) -> Any:
    """The largest lane, as a float."""
    return types.float64(x), _emitter(lambda x: fold(x.plain(), 1, Plain.at_least).first())


@intrinsic
def some(_: Any, mask: Any) -> Any:
    """Whether the mask holds in any lane."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = ir.IntType(WIDTH)
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], bits), bits(0))

    return types.boolean(mask), emit
