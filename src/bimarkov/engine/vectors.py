"""Vector arithmetic written as LLVM instructions, on plain floats and on floats with an exponent of their own.

Nothing here runs on data. These objects stand for values inside a kernel while Numba compiles it, and each
operation on them emits instructions. LLVM lowers those to whatever vector registers the processor has.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function

FUSE = ("contract",)  # allows fused multiply-add, and nothing else of fast-math
LN2_HIGH, LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times a small integer is exact
ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the low bits
BIAS, MANTISSA_BITS = 1023, 52


@dataclass(frozen=True)
class Plain:
    """A vector of float64."""

    builder: Any
    value: Any

    @classmethod
    def spread(cls, builder: Any, scalar: Any, width: int) -> Plain:
        """The same scalar in every lane."""
        empty = ir.Constant(ir.VectorType(ir.DoubleType(), width), None)
        return cls(builder, builder.insert_element(empty, scalar, ir.IntType(32)(0))).pick([0] * width)

    @property
    def width(self) -> int:
        return int(self.value.type.count)

    def _operand(self, other: Plain | float) -> Any:
        return other.value if isinstance(other, Plain) else ir.Constant(self.value.type, [float(other)] * self.width)

    def _new(self, value: Any) -> Plain:
        return Plain(self.builder, value)

    def __add__(self, other: Plain | float) -> Plain:
        return self._new(self.builder.fadd(self.value, self._operand(other), flags=FUSE))

    def __sub__(self, other: Plain | float) -> Plain:
        return self._new(self.builder.fsub(self.value, self._operand(other), flags=FUSE))

    def __mul__(self, other: Plain | float) -> Plain:
        return self._new(self.builder.fmul(self.value, self._operand(other), flags=FUSE))

    def __truediv__(self, other: Plain | float) -> Plain:
        return self._new(self.builder.fdiv(self.value, self._operand(other)))

    def constant(self, number: float) -> Plain:
        return self._new(self._operand(number))

    def compare(self, relation: str, other: Plain | float) -> Any:
        """A mask, false wherever either side is NaN."""
        return self.builder.fcmp_ordered(relation, self.value, self._operand(other))

    def where(self, mask: Any, other: Plain | float) -> Plain:
        """This where the mask holds, and the other elsewhere."""
        return self._new(self.builder.select(mask, self.value, self._operand(other)))

    def at_least(self, other: Plain | float) -> Plain:
        """The larger of the two, and the other where this is NaN."""
        return self.where(self.compare(">", other), other)

    def at_most(self, other: Plain | float) -> Plain:
        """The smaller of the two, and the other where this is NaN."""
        return self.where(self.compare("<", other), other)

    def pick(self, lanes: list[int]) -> Plain:
        order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
        return self._new(self.builder.shuffle_vector(self.value, self.value, order))

    def first(self) -> Any:
        return self.builder.extract_element(self.value, ir.IntType(32)(0))

    def floor(self) -> Plain:
        signature = ir.FunctionType(self.value.type, [self.value.type])
        function = get_or_insert_function(self.builder.module, signature, f"llvm.floor.v{self.width}f64")
        return self._new(self.builder.call(function, [self.value]))

    def _on_bits(self, instruction: str, operand: int) -> Plain:
        integers = ir.VectorType(ir.IntType(64), self.width)
        bits = self.builder.bitcast(self.value, integers)
        result = getattr(self.builder, instruction)(bits, ir.Constant(integers, [operand] * self.width))
        return self._new(self.builder.bitcast(result, self.value.type))

    def _exp2(self) -> Plain:
        """Two to the power of the nearest integer, which must be in -1023..1023. The lowest gives zero."""
        return (self + (ROUNDER + BIAS))._on_bits("shl", MANTISSA_BITS)

    def _exponent(self) -> Plain:
        """The exponent field, without its bias."""
        field = self._on_bits("lshr", MANTISSA_BITS)._on_bits("and_", 0x7FF)
        return field._on_bits("or_", (BIAS + MANTISSA_BITS) << MANTISSA_BITS) - (2.0**MANTISSA_BITS + BIAS)

    def _polynomial(self, coefficients: list[float]) -> Plain:
        """Horner's rule on the even and the odd terms apart, so that neither waits for the other."""
        square = self * self
        even, odd = (
            reduce(lambda total, term: total * square + term, terms[-2::-1], self.constant(terms[-1]))
            for terms in (coefficients[::2], coefficients[1::2])
        )
        return odd * self + even

    def _exp2_near_zero(self) -> Plain:
        """Two to a power between -0.5 and 0.5, within a few units of the last place. It is exact at zero."""
        slope = np.polynomial.Chebyshev.interpolate(lambda x: np.expm1(x * math.log(2)) / x, 9, [-0.5, 0.5])
        return self._polynomial([1.0, *slope.convert(kind=np.polynomial.Polynomial).coef])

    def exp(self) -> Plain:
        """Exp of a number that is at most 709. What would underflow is zero."""
        power = (self * (1 / math.log(2))).at_least(-BIAS)
        rounded = power + (ROUNDER + BIAS)
        return (power - (rounded - (ROUNDER + BIAS)))._exp2_near_zero() * rounded._on_bits("shl", MANTISSA_BITS)

    def plain(self) -> Plain:
        return self

    def wide(self) -> Wide:
        return Wide.of(self, self.constant(0.0))


@dataclass(frozen=True)
class Wide:
    """A vector of numbers `mantissa * 2**exponent`, which never underflow. Zero has the exponent minus infinity."""

    mantissa: Plain
    exponent: Plain

    @classmethod
    def of(cls, mantissa: Plain, exponent: Plain) -> Wide:
        """The number with its mantissa brought to between 1 and 2."""
        excess = mantissa._exponent().at_most(BIAS - 1)
        is_number = mantissa.compare("!=", 0.0)
        return cls(mantissa * (excess * -1.0)._exp2(), (exponent + excess).where(is_number, -math.inf))

    @classmethod
    def exp(cls, x: Plain) -> Wide:
        twos = (x * (1 / math.log(2)) + 0.5).floor()
        rest = (x - twos * LN2_HIGH - twos * LN2_LOW).at_least(-0.5).at_most(0.5)  # only bites past 2**53
        return cls.of((rest * (1 / math.log(2)))._exp2_near_zero().where(x.compare(">", -math.inf), 0.0), twos)

    @property
    def width(self) -> int:
        return self.mantissa.width

    def _over(self, exponent: Plain) -> Plain:
        return self.mantissa * (self.exponent - exponent).at_least(-BIAS)._exp2()

    def __add__(self, other: Wide) -> Wide:
        exponent = self.exponent.at_least(other.exponent)
        return Wide.of(self._over(exponent) + other._over(exponent), exponent)

    def __sub__(self, other: Wide) -> Wide:
        return self + Wide(other.mantissa * -1.0, other.exponent)

    def __mul__(self, other: Wide) -> Wide:
        return Wide.of(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: Wide) -> Wide:
        """The quotient, or zero where the divisor is zero: an impossible record then stays at zero."""
        quotient = (self.mantissa / other.mantissa).where(other.mantissa.compare("!=", 0.0), 0.0)
        return Wide.of(quotient, self.exponent - other.exponent)

    def where(self, mask: Any, other: Wide) -> Wide:
        return Wide(self.mantissa.where(mask, other.mantissa), self.exponent.where(mask, other.exponent))

    def pick(self, lanes: list[int]) -> Wide:
        return Wide(self.mantissa.pick(lanes), self.exponent.pick(lanes))

    def log(self) -> Plain:
        high = self.mantissa.compare(">", math.sqrt(2))
        mantissa = (self.mantissa * 0.5).where(high, self.mantissa)
        ratio = (mantissa - 1.0) / (mantissa + 1.0)
        series = (ratio * ratio)._polynomial([2 / (2 * power + 1) for power in range(11)])
        return ratio * series + (self.exponent + 1.0).where(high, self.exponent) * math.log(2)

    def plain(self) -> Plain:
        """The nearest float: zero on underflow, and about 1e301 on overflow."""
        return self.mantissa * self.exponent.at_least(-BIAS).at_most(1000)._exp2()

    def wide(self) -> Wide:
        return self
