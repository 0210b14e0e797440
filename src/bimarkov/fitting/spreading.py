"""Letting many starts climb at once, on workers that keep their problems and send back only where they got to."""

import io
import pickle
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import cloudpickle

from bimarkov.engine.workers import Placed, Workers
from bimarkov.fitting.climb import Climb


def advance_on(team: Workers, climbs: Sequence[Climb], until: int) -> Iterator[Climb]:
    """Advance each climb in place, and give it as it comes back."""
    if any(climb.problem not in team.placed for climb in climbs):
        problems = [climb.problem for climb in climbs]
        things = [*problems, *{getattr(problem, "encoding", problem) for problem in problems}]
        team.placed |= dict.fromkeys(problems, Placed(things.copy))
    homes = [team.placed[climb.problem] for climb in climbs]
    calls = [
        (home, partial(_advance, _packed(climb, home.make()), until)) for climb, home in zip(climbs, homes, strict=True)
    ]
    for climb, home, packed in zip(climbs, homes, team.map(calls), strict=True):
        vars(climb).update(vars(_unpacked(packed, home.make())))
        yield climb


def _advance(packed: bytes, until: int, things: list[Any]) -> bytes:
    climb = _unpacked(packed, things)
    climb.advance(until)
    return _packed(climb, things)


def _packed(climb: Climb, things: list[Any]) -> bytes:
    """The climb, with a number in place of each of the things that both sides have."""
    places, file = {id(thing): number for number, thing in enumerate(things)}, io.BytesIO()

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, thing: Any) -> int | None:
            return places.get(id(thing))

    Packer(file).dump(climb)
    return file.getvalue()


def _unpacked(packed: bytes, things: list[Any]) -> Climb:
    class Unpacker(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return things[number]

    return Unpacker(io.BytesIO(packed)).load()
