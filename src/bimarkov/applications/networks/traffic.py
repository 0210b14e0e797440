"""Arrival models of packets with sizes, and how their traffic compares with a trace's."""

from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from bimarkov.analysis import memory
from bimarkov.analysis.goodness import autocorrelation
from bimarkov.arrays import Floats, Integers, Seed
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.ticks import clock
from bimarkov.errors import InputError
from bimarkov.fitting.fit import fit
from bimarkov.io.cells import squeezed
from bimarkov.io.opening import open_source
from bimarkov.io.options import Options
from bimarkov.io.reading import Reading, reading_of
from bimarkov.io.table import Table
from bimarkov.models import checks
from bimarkov.models.arrivals import BMAP, LARGEST_BATCH, MMPP, ArrivalModel, check_batches
from bimarkov.words import counted

LOADS = (0.2, 0.4, 0.6, 0.8)
TAIL = 0.99
MOST_CLASSES = 64
LENGTH_NAMES = ("length", "framelen")  # Wireshark's and tshark's
FEWEST_GAPS = 20
MANY_TIED = 0.01  # the share of the gaps


def read_packets(path: Any, **options: Any) -> Arrivals:
    """Read a capture, or a table of stamps or gaps with any sizes in a column "bytes", "length" or "frame.len".

    `options` are those of `bimarkov.read`.
    """
    return packet_reading(path, Options(**options)).data


def packet_reading(path: Any, options: Options) -> Reading:
    """The same, with how the file was read."""
    with open_source(path, options) as source:
        if options.size is None and isinstance(source, Table):
            source.options = replace(options, size=_size_column(source))
        return reading_of(source, options, options.kinds(["times", "gaps"]), in_seconds=True)


def _size_column(table: Table) -> int | None:
    """A length may as well be a call's or a queue's, so it counts only if each one could be a packet's."""
    names = list(map(squeezed, table.names))
    if "bytes" in names:
        return names.index("bytes")
    for column in (i for i, name in enumerate(names) if name in LENGTH_NAMES):
        lengths = np.ma.filled(table.fetch(f"try_cast(c{column} AS DOUBLE)"), np.nan)[~table.empty]
        if column in map(table.find, table.options.columns):
            continue
        if np.all((lengths >= 1) & (lengths <= LARGEST_BATCH) & (lengths == np.floor(lengths))):
            return column
        table.note(
            f"{table.shown([column])} passed over, since it does not hold only sizes from 1 to {LARGEST_BATCH:,}"
        )
    return None


def fit_traffic(packets: Arrivals, phases: int | range | None = None, classes: int = 3, rng: Seed = 0) -> ArrivalModel:
    """A BMAP whose batch is a packet's bytes, or an MMPP for packets without sizes. By default BIC chooses `phases`.

    A matrix for each size would have too many parameters. So the sizes fall into `classes`, each has a matrix, and
    within a class they keep the shares that they have in the trace.
    """
    if _checked(packets).sizes is None:
        return cast(MMPP, fit(packets, "mmpp", phases=phases, rng=rng).model)
    sizes, which, counts = np.unique(np.asarray(packets.sizes), return_inverse=True, return_counts=True)
    check_batches(int(sizes[-1]), phases if isinstance(phases, int) and phases > 0 else 1)
    of_size = _classes(sizes, counts, checks.whole_number(classes, "classes", 1, MOST_CLASSES))
    by_class = _class_matrices(packets, of_size[which], phases, rng)
    check_batches(int(sizes[-1]), by_class.shape[1])
    shares = counts / np.bincount(of_size, counts)[of_size]
    D = np.zeros((sizes[-1] + 1, *by_class.shape[1:]))
    D[0], D[sizes] = by_class[0], by_class[of_size + 1] * shares[:, None, None]
    return BMAP(D)


def _class_matrices(packets: Arrivals, classes: Integers, phases: int | range | None, rng: Seed) -> Floats:
    """A BMAP's D0, and then a matrix for each class of packet."""
    if np.mean(packets.gaps == 0) < MANY_TIED or not clock([packets]):
        classed = Arrivals(packets.gaps, classes + 1, packets.tail, packets.resolution)
        return np.asarray(cast(BMAP, fit(classed, "bmap", phases=phases, rng=rng).model).D)
    # A BMAP sees only the sum of a tick's batches, which would confuse three small packets with a large one.
    stamps = Arrivals(packets.gaps, None, packets.tail, packets.resolution)
    mmpp = cast(MMPP, fit(stamps, "mmpp", phases=phases, rng=rng).model)
    counts = np.array([np.bincount(classes, weights) for weights in mmpp.smooth(stamps).T]).T + 1e-9
    return np.array([mmpp.Q - np.diag(mmpp.rates), *map(np.diag, mmpp.rates * counts / counts.sum(axis=0))])


def _checked(packets: Arrivals) -> Arrivals:
    if not isinstance(packets, Arrivals):
        raise InputError(f"The packets are a {type(packets).__name__}. Give one record, as Arrivals(gaps, sizes).")
    return packets


def _classes(sizes: Integers, counts: Integers, most: int) -> Integers:
    """Number ascending sizes by class, each time making the cut that leaves the least variance within classes."""
    packets, total = np.append(0.0, np.cumsum(counts)), np.append(0.0, np.cumsum(counts * sizes))
    cuts = np.array([0, len(sizes)])
    for _ in range(min(most, len(sizes)) - 1):
        at = np.setdiff1d(np.arange(len(sizes)), cuts)
        low, high = cuts[np.searchsorted(cuts, at) - 1], cuts[np.searchsorted(cuts, at)]
        left, right, both = (
            (total[b] - total[a]) ** 2 / (packets[b] - packets[a]) for a, b in ((low, at), (at, high), (low, high))
        )
        cuts = np.union1d(cuts, at[np.argmax(left + right - both)])
    return np.searchsorted(cuts, np.arange(len(sizes)), side="right") - 1


def queue_delays(packets: Arrivals, capacity: float) -> Floats:
    """Each packet's seconds of waiting for a link, first come first served and with no limit on the buffer.

    `capacity` is in bytes a second, or in packets a second if they have no sizes.

    >>> queue_delays(Arrivals([1, 0.25, 0.25, 3]), capacity=1).tolist()
    [0.0, 0.75, 1.5, 0.0]
    """
    if not (isinstance(capacity, Real) and 0 < capacity < np.inf):
        raise InputError(f"capacity is {capacity!r}. Give the bytes, or the packets, that the link sends in a second.")
    surplus = np.append(0.0, np.cumsum(_work(_checked(packets))[:-1] / capacity - packets.gaps[1:]))
    return surplus - np.minimum.accumulate(surplus)  # Lindley's recursion


def _work(packets: Arrivals) -> Floats:
    return np.ones(len(packets)) if packets.sizes is None else packets.sizes.astype(np.float64)


class Profile(NamedTuple):
    """What matters about some traffic.

    Attributes:
        rate: Packets a second.
        variation: The variance of the gaps over their squared mean.
        dispersion: The variance over the mean of the packets in a window, for each of `windows` seconds.
        correlations: Of the gaps, at each of `lags`.
        mean_delays, tail_delays: The mean and the 99th percentile of `queue_delays`, on links that the trace would
            keep busy for each share of the time in `loads`.
    """

    rate: float
    variation: float
    windows: Floats
    dispersion: Floats
    lags: Integers
    correlations: Floats
    loads: Floats
    mean_delays: Floats
    tail_delays: Floats


def compare_traffic(packets: Arrivals, model: ArrivalModel, loads: Any = LOADS, rng: Seed = 0) -> dict[str, Profile]:
    """Profiles of the "trace", and of as many packets simulated from the "model" and from a "Poisson" process.

    The Poisson packets have the trace's rate, and its sizes in a random order. If the trace has a coarse clock, the
    simulated packets are stamped by it too.
    """
    loads, generator = np.atleast_1d(checks.numbers(loads, "loads")), checks.generator(rng)
    checks.require(loads, (loads > 0) & (loads < 1), "loads", "Give shares of the link's time, between 0 and 1.")
    if (n := len(_checked(packets))) < FEWEST_GAPS or not packets.gaps.any():
        raise InputError(
            f"The trace has {counted(n, 'gap')} in {packets.duration:g} s. Give {FEWEST_GAPS} or more, over some time."
        )
    if not isinstance(model, ArrivalModel):
        raise InputError(f"The model is a {type(model).__name__}. Give an arrival model, as from fit_traffic.")
    if isinstance(model, BMAP) != (packets.sizes is not None):
        raise InputError("Only one of the trace and the model has packet sizes. Give the model of fit_traffic.")
    gap, capacities = packets.gaps.mean(), _work(packets).sum() / packets.gaps.sum() / loads
    decades = 10.0 ** np.arange(-36, 37, 0.25)
    windows, lags = decades[(decades >= gap / 4) & (decades <= gap * n / 20)], memory.whole_steps_to(min(n / 5, 1000))
    sizes = None if packets.sizes is None else generator.permutation(packets.sizes)
    poisson = Arrivals(MMPP([[0]], [1 / gap]).simulate(n, generator).gaps, sizes)

    def profile(each: Arrivals) -> Profile:
        delays = (queue_delays(each, capacity) for capacity in capacities)
        means, tails = np.array([(waits.mean(), np.quantile(waits, TAIL)) for waits in delays]).T
        gaps, mean = each.gaps, float(each.gaps.mean())
        dispersion, correlations = memory.dispersion_of_events([Arrivals(gaps)], windows), autocorrelation([gaps], lags)
        return Profile(1 / mean, gaps.var() / mean**2, windows, dispersion, lags, correlations, loads, means, tails)

    simulated, tick = {"model": model.simulate(n, generator), "Poisson": poisson}, clock([packets])
    return {"trace": profile(packets)} | {name: profile(_stamped(each, tick)) for name, each in simulated.items()}


def _stamped(packets: Arrivals, tick: float) -> Arrivals:
    """The packets as a clock with this tick records them."""
    return Arrivals(tick * np.diff(np.cumsum(packets.gaps) // tick, prepend=0), packets.sizes) if tick else packets
