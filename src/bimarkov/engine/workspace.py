"""All that a stream's kernels read and write, in one array.

Numba checks the type of every argument at every call, which for dozens of arrays takes far longer than a sample's
arithmetic. So the kernels take only `Workspace.memory`, and `opened` gives them its fields by name. Inside a kernel
an array field is a flat pointer whose indices are not checked.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from bimarkov.arrays import Floats, Integers
from bimarkov.engine.lanes import plain_type
from bimarkov.engine.rows import Rows, RowsType

ALIGNMENT = 8  # in floats: a cache line


class Workspace:
    """Fields that are not given are zero or empty. Assigning to an array field copies into it."""

    # The filter. A probability below `causal.TINY` is held as its logarithm, so a negative entry is a logarithm.
    n: int
    law: Floats
    low: int  # only the states low:high are possible
    high: int
    seen: int
    log_scale: float  # the log-likelihood is log_scale + log(scale)
    scale: float
    conditioned: int  # whether the first level is taken as given

    # Entry (i, s) of the table is the expected value of statistic s, given the data and that the state now is i.
    table: Floats
    width: int  # the length of its rows, padding included
    gathers: int  # if not, the table has only the first state's columns, and the sums are in the ledger
    ledger: Floats
    first_sum: int  # the columns first_sum:size are weighted sums over time
    size: int
    tags: Integers  # the column that counts each move. On the diagonal of the silent moves, that of the time spent

    # The model. `refresh` makes the moves and the channel's constants from the values.
    values: Floats
    value_count: int
    moves: Floats
    fills: Integers  # triples: a move, and the two values whose product it is
    fill_count: int
    edges: Integers  # the states edges[k]:edges[k + 1] make a level, or share a law
    laws: int

    # For a series.
    channel: int
    components: int
    sums_per_law: int
    channel_values: int  # where the channel's parameters and columns begin
    channel_sums: int
    sharpness: Floats
    heights: Floats
    previous: Floats
    spacing: Floats  # the least step between successive values, or the shortest positive wait
    repeats: int  # how many samples in a row have been missing, or the same
    constant: float  # the part of the log-densities that depends on the data alone
    origin: float
    recent: Floats

    # For events.
    in_time: int
    exits: Floats  # each state's rate of seen moves
    speeds: Floats  # and of all its moves
    unit: Floats  # a 1 between two strips of zeros
    waited: float  # the time since the last event, which is added to the next wait
    level: int  # the level of the last dwell
    ties: int  # how many waits were zero
    short_wait: float  # about one in a hundred of the others is shorter
    entries: int  # the columns that count the phase in which each wait begins, if any
    rows_before_jump: int

    # The weights. The next observation's is `weight`, and all together come to `span` times that.
    clock: int
    weight: float
    span: float
    power: float  # clock ** exponent
    exponent: float
    forgetting: float

    # The guards.
    reach: float  # how many deviations out a sample still counts in full
    patience: int
    pools: Integers  # the state or law to which each sum belongs
    pool_count: int
    counted: Floats  # 1 for the sums that make up their pool's weight
    reserves: Floats  # the weight below which a pool is not discounted
    floors: Floats  # each sum's least share of its pool's weight

    # The step. A free value is the total of its numerators over that of its group's exposures.
    method: int
    due: int
    block: int  # or zero for a block of pace * span
    pace: float
    warm_up: int
    free: Integers
    free_count: int
    groups: Integers
    is_probability: Integers
    numerators: Integers  # pairs: a value, and a column
    numerator_count: int
    exposures: Integers  # pairs: a group, and a column
    exposure_count: int
    inverse: Floats  # of the sum of the scores' outer products
    bounds: Floats  # each value's least and greatest

    # The average of the iterates, each weighted by clock ** emphasis, and its history.
    average: Floats
    emphasis: float  # negative for no averaging
    averaged: float
    last_clock: int
    divergence: float  # how much worse the average explains the recent statistics than the latest iterate
    suspicion: float  # for how many spans that has been too much
    restarts: int  # whether that starts the average afresh
    history: Floats
    history_room: int
    history_count: int
    history_gap: int
    backlog: Floats  # observations that Python will need again
    backlog_count: int
    anchor: Floats  # the filter before the first of those

    # Observations come in, a row each, and on request the filter and the running log-likelihood go out.
    # Nothing from here on outlives a call.
    inbox: Floats
    row_length: int
    outbox: Floats

    # Room to work in.
    spare: Floats
    terms: Floats
    squares: Floats
    square_logs: Floats
    back: Floats
    ahead: Floats
    between: Floats
    logs: Floats
    log_densities: Floats
    densities: Floats
    shifts: Floats  # each sample's greatest log-density
    shared: Floats  # and the part that all its log-densities leave out
    totals: Floats
    counts: Floats
    risks: Floats
    pool_weights: Floats
    pool_factors: Floats
    scores: Floats
    direction: Floats

    memory: Floats
    lasting: Floats  # the part of it that outlives a call

    def __init__(self, **fields: Any) -> None:
        places, end = {}, len(KINDS)
        for name, kind in KINDS.items():
            if kind in ARRAYS:
                end += -end % ALIGNMENT
                places[name] = slice(end, end := end + np.size(fields.get(name, ())))
        room = np.zeros(end + ALIGNMENT)
        memory = room[-room.ctypes.data // 8 % ALIGNMENT :][:end]
        views: dict[str, Any] = {"float": memory, "int": memory.view(np.int64)}
        self.__dict__.update(memory=memory, lasting=memory[: places["inbox"].start])
        self.__dict__.update(_scalars={kind: view.data for kind, view in views.items()})
        for name, place in places.items():
            views["int"][SLOTS[name]] = place.start
            self.__dict__[name] = views[ARRAYS[KINDS[name]]][place].reshape(np.shape(fields.get(name, ())))
        for name, value in fields.items():
            setattr(self, name, value)

    def __getattr__(self, name: str) -> Any:
        if name not in KINDS:
            raise AttributeError(name)
        return self._scalars[KINDS[name]][SLOTS[name]]

    def __setattr__(self, name: str, value: Any) -> None:
        if KINDS[name] in ARRAYS:
            self.__dict__[name][...] = value
        else:
            self._scalars[KINDS[name]][SLOTS[name]] = value


KINDS: dict[str, str] = {
    name: kind for name, kind in Workspace.__annotations__.items() if name not in ("memory", "lasting")
}
SLOTS = {name: slot for slot, name in enumerate(KINDS)}
ARRAYS = {"Floats": "float", "Integers": "int"}
_NUMBERS = {"float": types.float64, "int": types.int64}


class _Opened(types.Type):  # type: ignore[misc]
    """A workspace inside a kernel: the address of its memory. The fields in `constants` are compiled in."""

    def __init__(self, constants: dict[str, int]) -> None:
        self.constants = constants
        super().__init__(f"Workspace({constants})")


class Sizes:
    """Some of a workspace's counts, which never change. A kernel that is given them is compiled for them.

    Its loops are then unrolled, which for a small model halves the time. The arithmetic stays the same.
    """

    def __init__(self, w: Workspace, *names: str) -> None:
        self._numba_type_ = _Opened({name: getattr(w, name) for name in names})


@unbox(_Opened)
def _unbox(_type: Any, _object: Any, _context: Any) -> Any:
    return NativeValue(ir.IntType(64).as_pointer()(None))


@register_model(_Opened)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.IntType(64).as_pointer())


def _type_of(name: str) -> Any:
    kind = KINDS[name]
    return types.CPointer(_NUMBERS[ARRAYS[kind]]) if kind in ARRAYS else _NUMBERS[kind]


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _Opened

    def generic_resolve(self, _: Any, name: str) -> Any:
        return _type_of(name) if name in KINDS else None


@lower_getattr_generic(_Opened)
def _get(context: Any, builder: Any, numba_type: Any, base: Any, name: str) -> Any:
    if name in numba_type.constants:
        return ir.IntType(64)(numba_type.constants[name])
    word = builder.load(builder.gep(base, [ir.IntType(64)(SLOTS[name])]))
    if KINDS[name] in ARRAYS:
        word.set_metadata("invariant.load", builder.module.add_metadata([]))  # so that loops need not reload it
        word = builder.gep(base, [word])
    return builder.bitcast(word, context.get_value_type(_type_of(name)))


@lower_setattr_generic(_Opened)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    value = context.cast(builder, values[1], signature.args[1], _type_of(name))
    builder.store(builder.bitcast(value, ir.IntType(64)), builder.gep(values[0], [ir.IntType(64)(SLOTS[name])]))


@intrinsic
def opened(_: Any, memory: Any, sizes: Any) -> Any:
    """Inside a kernel, the workspace that has this memory, and these `Sizes` or None."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = context.make_array(memory)(context, builder, values[0]).data
        return builder.bitcast(address, ir.IntType(64).as_pointer())

    return (sizes if isinstance(sizes, _Opened) else _Opened({}))(memory, sizes), emit


@intrinsic
def beyond(_: Any, pointer: Any, _count: Any) -> Any:
    """Inside a kernel, the part of an array field from some entry on."""
    return pointer(pointer, types.intp), lambda _context, builder, _signature, values: builder.gep(
        values[0], values[1:]
    )


def strips(lanes: int) -> Callable[[Floats], Rows]:
    """A kernel function that views an array field so that item i is the vector of `lanes` floats from i on."""

    @intrinsic
    def view(_: Any, pointer: Any) -> Any:
        return RowsType(plain_type, lanes, 1)(pointer), lambda _context, _builder, _signature, values: values[0]

    return view
