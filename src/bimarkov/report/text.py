"""A model in words and tables: its rates, mean stays and shares of time. A family registers its own sections."""

from collections.abc import Iterator
from contextlib import suppress
from functools import singledispatch
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.stationary import stationary
from bimarkov.errors import InputError
from bimarkov.models.arrivals import BMAP, MMPP, ArrivalModel
from bimarkov.models.base import Model
from bimarkov.models.continuous_chain import MMMP, LevelModel
from bimarkov.models.described import Described
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import level_of_states, same_level
from bimarkov.models.matrices import hollow
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.stepped import SteppedModel
from bimarkov.report.channels import channel_sections
from bimarkov.report.tables import matrix, number, numbers, pruned, shares, table
from bimarkov.words import counted, printable

STIFFNESS = 1e4  # true rates may lie this much further apart than true chances, as nanoseconds and days do


def describe(model: Described) -> str:
    """What `print(model)` shows."""
    return "\n\n".join(filter(None, sections(model)))


def state_names(model: Any) -> list[str]:
    """The phase where there is one level, the level where each has one phase, and otherwise "level:phase"."""
    if len(model.phases) == 1:
        return [str(phase) for phase in range(model.phases[0])]
    pairs = [(label, phase) for label, size in zip(model.labels, model.phases, strict=True) for phase in range(size)]
    return [printable(label) + f":{phase}" * (max(model.phases) > 1) for label, phase in pairs]


def state_heading(model: Any) -> str:
    """What those names are."""
    return "phase" if len(model.phases) == 1 else "level:phase" if max(model.phases) > 1 else "level"


def visible(chain: Any, moves: Floats) -> Floats:
    """Some of a chain's rates or chances, without those that are negligible beside its largest."""
    return pruned(moves, 1.0 if isinstance(chain, SteppedModel) else chain.links.max() / STIFFNESS)


def mean_stays(chain: Any) -> list[str]:
    """Each state's. In discrete time a stay is in steps, and its mean is again one over the total of the moves away."""
    return numbers(_ratio(1.0, visible(chain, hollow(chain.links)).sum(axis=1)))


@singledispatch
def sections(model: Described) -> Iterator[str]:
    """The paragraphs of a description, of which some may be empty."""
    yield repr(model)


@sections.register
def _arrivals(model: ArrivalModel) -> Iterator[str]:
    names, rates = state_names(model), visible(model, model.event_rates)
    silent, seen = visible(model, model.moves[0]), visible(model, model.moves[1:].sum(axis=0))
    yield f"{type(model).__name__} with {counted(len(names), 'phase')}"
    columns = {"phase": names, "arrival rate" if isinstance(model, BMAP) else "event rate": numbers(rates)}
    if isinstance(model, BMAP):
        batches = seen.sum(axis=1)
        columns["mean batch"] = [number(rate / n) if n else "." for rate, n in zip(rates, batches, strict=True)]
    yield table(columns | _stays(model, rates))
    if isinstance(model, MMPP):
        yield matrix("Switching rates", silent, names)
    else:
        yield matrix("Rates of moves without an event", silent, names)
        yield matrix("Rates of moves with an event", seen, names)
    with suppress(InputError, np.linalg.LinAlgError), np.errstate(all="ignore"):  # there may be no long run
        if visible(model, np.array(model.rate)):
            yield (
                f"Long run: {number(model.rate)} events per unit of time.\n"
                f"Gaps: {_spread(model.dwell())}, lag-1 correlation {round(model.correlation(), 3) + 0.0:.3f}."
            )


@sections.register
def _chain(model: LevelModel | DiscreteChain) -> Iterator[str]:
    yield f"{'MMMP' if isinstance(model, MMMP) else f'{model.family.capitalize()} chain'} with {_size(model)}"
    yield from _levels_and_states(model)


@sections.register
def _phase_type(model: PhaseType) -> Iterator[str]:
    names = state_names(model)
    yield f"Phase-type law with {counted(len(names), 'phase')}: {_spread(model)}"
    stays = numbers(_ratio(1.0, -model.S.diagonal()))
    exits = numbers(visible(model, model.exits))
    yield table({"phase": names, "start": shares(model.alpha), "mean stay": stays, "exit rate": exits})
    yield matrix("Rates between phases", visible(model, model.moves[0]), names)


@sections.register
def _discrete_phase_type(law: DiscretePhaseType) -> Iterator[str]:
    names = list(map(str, range(len(law.alpha))))
    yield f"Discrete phase-type law with {counted(len(names), 'phase')}: {_spread(law)}"
    moves, exits = pruned(hollow(law.S), 1.0), pruned(law.exits, 1.0)
    stays = numbers(_ratio(1.0, moves.sum(axis=1) + exits))
    yield table({"phase": names, "start": shares(law.alpha), "mean stay": stays, "chance of exit": numbers(exits)})
    yield matrix("Chances of moving in a step", moves, names)


@sections.register
def _hidden(model: HiddenChain) -> Iterator[str]:
    timing = "sampled at any times" if model.is_timed else "in discrete time"
    timing = timing if model.dt is None else f"sampled every {number(model.dt)}"
    yield f"Hidden chain with {_size(model)}, {timing}"
    if len(model.channel) == len(model.phases):
        yield from channel_sections(model.channel, "level", list(map(printable, model.labels)))
    else:
        yield from channel_sections(model.channel, state_heading(model), state_names(model))
    yield from _levels_and_states(model.chain)


def _levels_and_states(chain: LevelModel | DiscreteChain) -> Iterator[str]:
    names = state_names(chain)
    if max(chain.phases) > 1:
        yield table(_levels(chain))
    yield table({state_heading(chain): names} | _stays(chain))
    title = "Rates" if isinstance(chain, LevelModel) else "Chances of moving in a step"
    yield matrix(title, visible(chain, hollow(chain.links)), names)


def _size(chain: Any) -> str:
    levels, sizes = counted(len(chain.phases), "level"), set(chain.phases)
    if len(sizes) > 1:
        return f"{levels} and {sum(chain.phases)} states"
    return levels + f" of {chain.phases[0]} phases" * (sizes != {1})


def _stays(chain: Model, event_rates: Floats | None = None) -> dict[str, list[str]]:
    """Each state's mean stay, its long-run shares if the chain has only one long run, and its initial probability."""
    columns = {"mean stay": mean_stays(chain)}
    if (law := stationary(hollow(chain.links))) is not None:
        columns["share of time"] = shares(law)
        if event_rates is not None and law @ event_rates > 0:
            columns["share of arrivals"] = shares(law * event_rates / (law @ event_rates))
    return columns if chain.initial is None else columns | {"start": shares(chain.initial)}


def _levels(chain: Any) -> dict[str, list[str]]:
    """Each level's phases and, in the long run, its mean dwell and share of time."""
    columns = {"level": list(map(printable, chain.labels)), "phases": list(map(str, chain.phases))}
    if (law := stationary(hollow(chain.links))) is not None:
        level = level_of_states(chain.phases)
        exits = (visible(chain, chain.links) * ~same_level(chain.phases)).sum(axis=1)
        time, flow = np.bincount(level, law), np.bincount(level, law * exits)
        dwells = [number(mean) if spent else "." for mean, spent in zip(_ratio(time, flow), time, strict=True)]
        columns |= {"mean dwell": dwells, "share of time": shares(time)}
    return columns


def _spread(law: Any) -> str:
    mean = law.mean()
    return f"mean {number(mean)}, coefficient of variation {number(max(law.var(), 0.0) ** 0.5 / mean)}"


def _ratio(top: Any, bottom: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return top / bottom
