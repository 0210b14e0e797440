"""A model's states on a circle, with an arrow for each move, as inline SVG."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.engine.stationary import stationary
from bimarkov.models.arrivals import ArrivalModel
from bimarkov.models.channels import Gaussian, Poisson
from bimarkov.models.discrete_chain import DiscreteChain
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import level_of_states
from bimarkov.models.matrices import hollow
from bimarkov.models.phase_type import PhaseType
from bimarkov.report.chart import COLOURS
from bimarkov.report.markup import tag
from bimarkov.report.tables import number, pruned, share
from bimarkov.report.text import state_names, visible
from bimarkov.words import counted, shortened

MOST_STATES, MOST_ARROWS, MOST_LABELS = 10, 30, 14
FAINT = 1e-4  # a move with less than this share of its state's total is left out
WIDTH, RING, NODE = 400, 140, 22
LETTER = 7.5  # the width of one in a note, at most
LABEL = 48 + 19j  # the room that one takes
ALONG = np.array([0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8])  # where on its arrow a label may go, best first


def diagram(model: Any) -> Element:
    """The busiest states and moves, with a caption that says what was left out."""
    chain = model.chain if isinstance(model, HiddenChain) else model
    moves = visible(chain, hollow(chain.moves[0] if isinstance(chain, PhaseType) else chain.links))
    law = stationary(hollow(chain.links))
    weights = np.ones(len(moves)) if law is None else law
    shown = np.sort(np.argsort(-weights, kind="stable")[:MOST_STATES])
    is_clear = moves > FAINT * moves.sum(axis=1, keepdims=True)
    flows = ((weights[:, None] + 1e-9) * moves * is_clear)[np.ix_(shown, shown)]
    arrows = [divmod(int(k), len(shown)) for k in np.argsort(-flows, axis=None)[:MOST_ARROWS] if flows.flat[k]]
    # Points are complex numbers, with the first state on the left.
    turns = (np.arange(len(shown)) + 0.5 * (len(shown) == 4)) / len(shown)
    places = -RING * np.exp(2j * np.pi * turns) * (len(shown) > 1)
    lines, labels, taken = [], [], list(places)
    for i, j in arrows:
        line, spots = _arrow(places[i], places[j], max(1, 3.5 + np.log10(flows[i, j] / flows.max())))
        lines.append(line)
        taken.append(_clearest(spots, taken))
        labels.append(_text(f"{moves[shown[i], shown[j]]:.3g}", taken[-1], "rate"))
    nodes = (part for state, place in zip(shown, places, strict=True) for part in _node(model, state, place, law))
    top, bottom = places.imag.min() - 66, places.imag.max() + 66
    drawing = tag(
        "svg",
        *lines,
        *(labels if len(labels) <= MOST_LABELS else ()),
        *nodes,
        viewBox=f"{-WIDTH / 2} {top:.0f} {WIDTH} {bottom - top:.0f}",
        role="img",
        aria_label="State diagram",
    )
    caption = f"Arrows are {'chances in a step' if isinstance(chain, DiscreteChain) else 'rates'}, thicker for moves "
    caption += "made more often." + " Percentages are shares of time." * (law is not None)
    count = int(np.count_nonzero(moves))
    if len(shown) < len(moves) or len(arrows) < count:
        caption += f" Shown: {len(shown)} of {len(moves)} states and {len(arrows)} of {counted(count, 'move')}."
    return tag("figure", drawing, tag("figcaption", caption), class_="diagram")


def _point(z: complex) -> str:
    return f"{z.real:.1f} {z.imag:.1f}"


def _text(text: str, place: complex, style: str) -> Element:
    return tag("text", text, x=float(place.real), y=float(place.imag) + 4, text_anchor="middle", class_=style)


def _arrow(source: complex, target: complex, width: float) -> tuple[Element, Any]:
    """An arrow that bends to its left, so that the way back has room, and spots on it for its label."""
    bend = (source + target) / 2 - 26j * np.sign(target - source)
    heading = np.sign(target - bend)
    tail, tip = source + NODE * np.sign(bend - source), target - (NODE + 1) * heading
    neck = tip - 9 * heading
    shaft = tag("path", d=f"M{_point(tail)}Q{_point(bend)} {_point(neck)}", fill="none", stroke_width=float(width))
    head = tag("path", d=f"M{_point(tip)}L{_point(neck + 4.5j * heading)}L{_point(neck - 4.5j * heading)}z")
    spots = (1 - ALONG) ** 2 * tail + 2 * ALONG * (1 - ALONG) * bend + ALONG**2 * neck
    return tag("g", shaft, head, class_="arrow"), spots


def _clearest(spots: Any, taken: list[complex]) -> complex:
    """The first spot at which a label would touch no other, or else the one at which it would overlap least."""
    apart = spots[:, None] - np.array(taken)
    room = np.maximum(np.abs(apart.real) / LABEL.real, np.abs(apart.imag) / LABEL.imag).min(axis=1, initial=1.0)
    return complex(spots[room.argmax()])


def _node(model: Any, state: int, place: complex, law: Floats | None) -> Iterator[Element]:
    by_level = isinstance(model, HiddenChain) and len(model.phases) > 1
    colour = COLOURS[(level_of_states(model.phases)[state] if by_level else state) % len(COLOURS)]
    name = state_names(model)[state]
    circle = tag("circle", tag("title", shortened(name)), cx=float(place.real), cy=float(place.imag), r=NODE)
    yield tag("g", circle, fill=colour, stroke=colour, class_="state")
    yield _text(name if len(name) <= 6 else f"{name[:3]}…{name[-2:]}", place, "name")
    notes = [*_notes(model, state), *([] if law is None else [share(law[state])])]
    first = -NODE - 14 * len(notes) + 4 if place.imag < -1 else NODE + 11
    for line, note in enumerate(notes):
        room = WIDTH / 2 - len(note) * LETTER / 2
        yield _text(note, np.clip(1.1 * place.real, -room, room) + 1j * (place.imag + first + 14 * line), "note")


def _notes(model: Any, state: int) -> list[str]:
    if isinstance(model, ArrivalModel):
        return [f"rate {number(visible(model, model.event_rates)[state])}"]
    if isinstance(model, PhaseType):
        return [f"start {pruned(model.alpha, 1.0)[state]:.2g}, exit {visible(model, model.exits)[state]:.3g}"]
    if isinstance(model, HiddenChain) and isinstance(model.channel, Gaussian | Poisson):
        means = pruned(model.channel.rates, 1.0) if isinstance(model.channel, Poisson) else model.channel.ranks()
        return [f"mean {number(means[model.laws[state]])}"]
    return []
