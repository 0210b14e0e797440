"""The family and channel to fit where the user names none."""

from typing import Any

import numpy as np

from bimarkov.cli.inputs import Data
from bimarkov.data.arrivals import Arrivals
from bimarkov.data.checks import chunks
from bimarkov.data.series import Series

ONLY_FOR_HIDDEN = {"levels", "channel", "covariance", "lags", "dt"}
MOST_CODED_LEVELS = 10  # a column "level" with more different numbers holds readings, such as signal levels


def left_out(data: Data, family: str | None, given: dict[str, Any]) -> dict[str, Any]:
    """Keywords for `fit` beside those given, with "model" among them if no family was named."""
    if timed := isinstance(data.records[0], Series):  # only a hidden chain takes times, so codes are its symbols
        data = data._replace(records=[record.values for record in data.records])
    is_hidden = timed or given.keys() & ONLY_FOR_HIDDEN
    usual: dict[str, Any] = {} if family else {"model": "hidden" if is_hidden else _family(data)}
    if (family or usual["model"]) == "hidden":
        has_codes = timed and "lags" not in given and _family(data) == "discrete"
        usual["channel"] = "categorical" if has_codes else _channel(data, given, by_name=family is None)
    return {name: value for name, value in usual.items() if name not in given}


def _family(data: Data) -> str:
    if data.first.kind == "series":
        most = MOST_CODED_LEVELS if data.first.role == "levels" else 2
        return "discrete" if _is_text(data) or _has_few_codes(data, most) else "hidden"
    if any(isinstance(record, Arrivals) and record.sizes is not None for record in data.records):
        return "bmap"
    return "continuous" if data.first.kind == "dwells" else "mmpp"


def _channel(data: Data, given: dict[str, Any], by_name: bool) -> str:
    if _is_text(data):
        return "categorical"
    if "lags" in given:
        return "autoregression"
    counts = by_name and data.first.role == "counts" and all(map(_is_counts, data.records))
    return "poisson" if counts else "gaussian"


def _is_text(data: Data) -> bool:
    return bool(data.records[0].dtype.kind == "U")


def _is_counts(series: Any) -> bool:
    return series.ndim == 1 and not np.any((series < 0) | (series > np.floor(series)))


def _has_few_codes(data: Data, most: int) -> bool:
    """Whether the samples are whole numbers, of which at most so many differ."""
    codes = np.empty(0)
    for series in data.records:
        if series.ndim > 1 or series.dtype.kind == "U":
            return False
        for _, chunk in chunks(series):
            codes = np.union1d(codes, chunk[~np.isnan(chunk)])
            if len(codes) > most:
                return False
    return bool(np.all(codes == np.floor(codes)))
