"""A channel's laws as the columns of a table, a row for each law."""

from collections.abc import Iterator

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.models.channels import Brownian, Categorical, Channel, Gaussian, Poisson
from bimarkov.report.tables import WIDEST_MATRIX, matrix, number, numbers, pruned, shares, table
from bimarkov.words import counted, printable


def channel_sections(channel: Channel, heading: str, names: list[str]) -> Iterator[str]:
    """The laws under their names, and for correlated vectors each law's correlations."""
    columns = _columns(channel)
    shown = dict(list(columns.items())[:WIDEST_MATRIX])
    left_out = len(columns) - len(shown)
    title = f"{type(channel).__name__} channel" + f", without {counted(left_out, 'more column')}" * (left_out > 0)
    yield f"{title}\n{table({heading: names} | shown)}"
    if isinstance(channel, Gaussian) and channel.variances.ndim == 3:
        components = list(map(str, range(channel.means.shape[1])))
        for name, covariance in list(zip(names, channel.variances, strict=True))[:WIDEST_MATRIX]:
            deviations = np.sqrt(covariance.diagonal())
            correlations = covariance / deviations / deviations[:, None]
            yield matrix(f"Correlations of the components in {heading} {name}", correlations, components)


def _columns(channel: Channel) -> dict[str, list[str]]:
    if isinstance(channel, Poisson):
        return {"mean count": numbers(pruned(channel.rates, 1.0))}
    if isinstance(channel, Brownian):
        return {"signal": numbers(channel.levels), "beta": numbers([channel.beta] * len(channel))}
    if isinstance(channel, Categorical):
        pairs = zip(channel.symbols, channel.probabilities.T, strict=True)
        return {f"P({printable(symbol)})": shares(column) for symbol, column in pairs}
    if isinstance(channel, Gaussian):
        variances = channel.variances if channel.variances.ndim < 3 else np.einsum("kii->ki", channel.variances)
        means, deviations = channel.means.reshape(len(channel), -1), np.sqrt(variances).reshape(len(channel), -1)
        columns = {}
        for i in range(means.shape[1]):
            suffix = f" {i}" * (channel.means.ndim > 1)
            columns[f"mean{suffix}"] = _located(means[:, i], deviations[:, i])
            columns[f"deviation{suffix}"] = numbers(deviations[:, i])
        return columns
    entries = {name: np.moveaxis(values, 0, -1) for name, values in channel.arguments().items() if np.ndim(values)}
    return {
        f"{name}{list(index) or ''}": numbers(values[index])
        for name, values in entries.items()
        for index in np.ndindex(values.shape[:-1])
    }


def _located(means: Floats, deviations: Floats) -> list[str]:
    """Means to a hundredth of their deviations at least, however large an offset they share."""
    digits = np.ceil(np.log10(np.maximum(np.abs(means), deviations)) - np.log10(deviations)).astype(int) + 2
    return [number(mean) if n <= 4 else f"{mean:,.{min(n, 17)}g}" for mean, n in zip(means, digits, strict=True)]
