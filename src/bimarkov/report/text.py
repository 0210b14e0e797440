"""A model in words and tables: its rates, mean stays and shares of time. A family registers its own sections."""

import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import singledispatch
from typing import Any

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.stationary import stationary
from bimarkov.errors import InputError
from bimarkov.fitting.order.table import Orders
from bimarkov.fitting.result import Fit
from bimarkov.models.arrivals import BMAP, MMPP, ArrivalModel
from bimarkov.models.base import Model
from bimarkov.models.continuous import hollow
from bimarkov.models.continuous_chain import MMMP, LevelModel
from bimarkov.models.described import Described
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.discrete_phase_type import DiscretePhaseType
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import level_of_states
from bimarkov.models.phase_type import PhaseType
from bimarkov.report.channels import channel_sections
from bimarkov.report.tables import matrix, number, numbers, shares, table
from bimarkov.words import counted, printable


def describe(model: Described) -> str:
    """What `print(model)` shows."""
    return "\n\n".join(filter(None, sections(model)))


def describe_fit(fit: Fit) -> str:
    """The fitted model, its likelihood, and how the fit ended."""
    lines = [describe_score(fit.log_likelihood, fit.observations), *describe_ending(fit)]
    return "\n\n".join([describe(fit.model), *([describe_orders(fit.orders)] if fit.orders else []), "\n".join(lines)])


def describe_ending(fit: Fit) -> list[str]:
    """Why the fit stopped, and what it discarded or set aside."""
    lines = [
        f"{fit.reason[0].upper()}{fit.reason[1:]}.",
        f"{counted(fit.starts, 'start')}; {counted(fit.iterations, 'iteration')} on the whole data.",
    ]
    if fit.discarded:
        lines.append(f"Discarded {counted(len(fit.discarded), 'start')}. The last: {printable(fit.discarded[-1])}")
    several = isinstance(fit.set_aside, list)
    for record, indices in enumerate(fit.set_aside if several else [fit.set_aside]):
        if len(indices):
            listing = f"Wild samples treated as missing{f' in record {record}' * several}, by index from 0: "
            lines.append(textwrap.fill(listing + ", ".join(map(str, indices)) + ".", 100))
    return lines


def describe_orders(orders: Orders) -> str:
    """The sizes that were tried, and which of them BIC chose."""
    columns, note = order_columns(orders)
    return "\n".join([*(line.rstrip() for line in table(columns, None).splitlines()), *filter(None, [note])])


def order_columns(orders: Orders) -> tuple[dict[str, list[str]], str]:
    """The table of sizes, and a note on it that may be empty."""
    best, columns = orders.best, {}
    for name in ("levels", "phases", "parameters"):
        if getattr(best, name) is not None:
            columns[name] = [str(getattr(row, name)) for row in orders]
    for name, title in {"log_likelihood": "log-likelihood", "aic": "AIC", "bic": "BIC", "held_out": "held out"}.items():
        if getattr(best, name) is not None:
            columns[title] = [f"{getattr(row, name):,.2f}" for row in orders]
    columns[""] = ["chosen" if row is best else _caveat(row.fit) for row in orders]
    if len(orders) > 1 and best.parameters == max(row.parameters for row in orders):
        return columns, "BIC was still falling at the largest size tried. A range of larger sizes may do better."
    return columns, ""


def _caveat(fit: Fit) -> str:
    return "doubtful" if fit.is_doubtful else "" if fit.converged else "cut short"


def describe_score(log_likelihood: float, observations: int) -> str:
    """A log-likelihood, in all and for each observation."""
    each = f" ({log_likelihood / observations:.6g} each)" if observations else ""
    return f"Log-likelihood {log_likelihood:,.4f} on {counted(observations, 'observation')}{each}."


def state_names(model: Any) -> list[str]:
    """The phase where there is one level, the level where each has one phase, and otherwise "level:phase"."""
    if len(model.phases) == 1:
        return [str(phase) for phase in range(model.phases[0])]
    pairs = [(label, phase) for label, size in zip(model.labels, model.phases, strict=True) for phase in range(size)]
    return [printable(label) + f":{phase}" * (max(model.phases) > 1) for label, phase in pairs]


@singledispatch
def sections(model: Described) -> Iterator[str]:
    """The paragraphs of a description, of which some may be empty."""
    yield repr(model)


@sections.register
def _arrivals(model: ArrivalModel) -> Iterator[str]:
    names, rates = state_names(model), model.event_rates
    yield f"{type(model).__name__} with {counted(len(names), 'phase')}"
    columns = {"phase": names, "arrival rate" if isinstance(model, BMAP) else "event rate": numbers(rates)}
    if isinstance(model, BMAP):
        batches = model.moves[1:].sum(axis=(0, 2))
        columns["mean batch"] = [number(rate / n) if n else "." for rate, n in zip(rates, batches, strict=True)]
    yield table(columns | _stays(model, rates))
    if isinstance(model, MMPP):
        yield matrix("Switching rates", model.moves[0], names)
    else:
        yield matrix("Rates of moves without an event", model.moves[0], names)
        yield matrix("Rates of moves with an event", model.moves[1:].sum(axis=0), names)
    with suppress(InputError, np.linalg.LinAlgError), np.errstate(all="ignore"):  # there may be no long run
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
    yield table({"phase": names, "start": shares(model.alpha), "mean stay": stays, "exit rate": numbers(model.exits)})
    yield matrix("Rates between phases", model.moves[0], names)


@sections.register
def _discrete_phase_type(law: DiscretePhaseType) -> Iterator[str]:
    names = list(map(str, range(len(law.alpha))))
    yield f"Discrete phase-type law with {counted(len(names), 'phase')}: {_spread(law)}"
    stays = numbers(_ratio(1.0, hollow(law.S).sum(axis=1) + law.exits))
    yield table({"phase": names, "start": shares(law.alpha), "mean stay": stays, "chance of exit": numbers(law.exits)})
    yield matrix("Chances of moving in a step", hollow(law.S), names)


@sections.register
def _hidden(model: HiddenChain) -> Iterator[str]:
    timing = "sampled at any times" if model.is_timed else "in discrete time"
    timing = timing if model.dt is None else f"sampled every {number(model.dt)}"
    yield f"Hidden chain with {_size(model)}, {timing}"
    if len(model.channel) == len(model.phases):
        yield from channel_sections(model.channel, "level", list(map(printable, model.labels)))
    else:
        yield from channel_sections(model.channel, _state_heading(model), state_names(model))
    yield from _levels_and_states(model.chain)


def _levels_and_states(chain: LevelModel | DiscreteChain) -> Iterator[str]:
    """In discrete time a stay is in steps, and its mean is again one over the total of the moves away."""
    names = state_names(chain)
    if max(chain.phases) > 1:
        yield table(_levels(chain))
    yield table({_state_heading(chain): names} | _stays(chain))
    yield matrix(
        "Rates" if isinstance(chain, LevelModel) else "Chances of moving in a step", hollow(chain.links), names
    )


def _state_heading(chain: Any) -> str:
    return "phase" if len(chain.phases) == 1 else "level:phase" if max(chain.phases) > 1 else "level"


def _size(chain: Any) -> str:
    levels, sizes = counted(len(chain.phases), "level"), set(chain.phases)
    if len(sizes) > 1:
        return f"{levels} and {sum(chain.phases)} states"
    return levels + f" of {chain.phases[0]} phases" * (sizes != {1})


def _stays(chain: Model, event_rates: Floats | None = None) -> dict[str, list[str]]:
    """Each state's mean stay, its long-run shares if the chain has only one long run, and its initial probability."""
    moves = hollow(chain.links)
    columns = {"mean stay": numbers(_ratio(1.0, moves.sum(axis=1)))}
    if (law := stationary(moves)) is not None:
        columns["share of time"] = shares(law)
        if event_rates is not None and law @ event_rates > 0:
            columns["share of arrivals"] = shares(law * event_rates / (law @ event_rates))
    return columns if chain.initial is None else columns | {"start": shares(chain.initial)}


def _levels(chain: Any) -> dict[str, list[str]]:
    """Each level's phases and, in the long run, its mean dwell and share of time."""
    columns = {"level": list(map(printable, chain.labels)), "phases": list(map(str, chain.phases))}
    if (law := stationary(hollow(chain.links))) is not None:
        level = level_of_states(chain.phases)
        exits = (chain.links * (level[:, None] != level)).sum(axis=1)
        time, flow = np.bincount(level, law), np.bincount(level, law * exits)
        dwells = [number(mean) if share else "." for mean, share in zip(_ratio(time, flow), time, strict=True)]
        columns |= {"mean dwell": dwells, "share of time": shares(time)}
    return columns


def _spread(law: Any) -> str:
    mean = law.mean()
    return f"mean {number(mean)}, coefficient of variation {number(max(law.var(), 0.0) ** 0.5 / mean)}"


def _ratio(top: Any, bottom: Any) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return top / bottom
