"""The smallest matrices that give a model's observed process, in a basis that the process alone settles (6.1)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bimarkov.analysis import words
from bimarkov.arrays import Floats, edges_of
from bimarkov.models.base import Model
from bimarkov.models.matrices import with_diagonal

ROUNDING = 1e-14
DISTINCT = 1e-6  # the relative distance at which eigenvalues differ, and at which vectors are independent


@dataclass(frozen=True)
class CanonicalForm:
    """Matrices that equivalent models share. They give the same likelihood, but entries may be negative or complex.

    Attributes:
        labels: The levels in ascending order. For a hidden chain these are its distinct laws.
        phases: The least size of each level's block.
        start: The row that opens every product.
        matrices: "D0", "D1" and so on for events; "G" for dwells and samples with times; or "H" for samples.
            A categorical channel has ("emit", symbol) for each symbol. At equal steps those take the step too, for H.
        end: The column that closes every product.
        basis: "spectral" if each level's own block is diagonal, with `end` all ones, or else "words".
    """

    labels: tuple[Any, ...]
    phases: tuple[int, ...]
    start: NDArray[Any]
    matrices: dict[Any, NDArray[Any]]
    end: Floats
    basis: str


class _Reduction(NamedTuple):
    """A matrix M of the model becomes `left @ M @ right`."""

    labels: tuple[Any, ...]
    phases: tuple[int, ...]
    left: Floats
    right: Floats


def minimal_order(model: Model) -> int:
    """The least size of matrices that give the model's observed process. No equivalent model has fewer states.

    >>> from bimarkov import MMPP
    >>> minimal_order(MMPP([[-2, 1, 1], [3, -4, 1], [3, 2, -5]], rates=[1, 9, 9]))
    2
    """
    return sum(_reduction(words.process_of(model)).phases)


def canonical_form(model: Model) -> CanonicalForm:
    """The form of least order that the model shares with all its equivalents.

    It is Larget's, with each level's own block diagonal, where that exists. Where eigenvalues coincide, as in an
    Erlang stay, the basis is instead the first independent columns among `1`, `M @ 1`, `M @ M @ 1` and so on.
    """
    process = words.process_of(model)
    labels, phases, left, right = _reduction(process)
    matrices = {name: left @ matrix @ right for name, matrix in _matrices(process).items()}
    blocks = [slice(*ends) for ends in pairwise(edges_of(phases))]
    end, leading = left.sum(axis=1), next(iter(matrices.values()))
    spectral = _spectral_basis(leading, end, blocks)
    basis = _word_basis(list(matrices.values()), end, blocks) if spectral is None else spectral
    return CanonicalForm(
        labels,
        phases,
        _tidy(process.start @ right @ basis),
        {name: _tidy(np.linalg.solve(basis, matrix @ basis)) for name, matrix in matrices.items()},
        np.linalg.solve(basis, end).real.round(),
        "words" if spectral is None else "spectral",
    )


def _shows_levels(process: words.Process) -> bool:
    """Whether each state always shows the same sign."""
    return all(np.isin(chances, (0, 1)).all() for chances in process.signs.values())


def _matrices(process: words.Process) -> dict[Any, Floats]:
    moves = process.moves
    if process.kind == "events":
        seen = {f"D{size}": matrix for size, matrix in enumerate(moves) if size and matrix.any()}
        return {"D0": with_diagonal(moves[0], moves[1:].sum(axis=(0, 2)))} | seen
    signs: dict[Any, Floats] = {} if _shows_levels(process) else process.signs
    emits: dict[Any, Floats] = {
        ("emit", symbol): np.diag(signs[symbol]) for symbol in sorted(signs) if signs[symbol].any()
    }
    if process.kind == "samples":
        return {name: emit @ moves[0] for name, emit in emits.items()} or {"H": moves[0]}
    return {"G": with_diagonal(moves.sum(axis=0)), **emits}


def _reduction(process: words.Process) -> _Reduction:
    """Keep, in each level, the directions that both the past can reach and the future can show."""
    n, letters = len(process.start), words.alphabet(process, words.time_scales([process]))
    levels: dict[Any, Floats] = process.signs if _shows_levels(process) else {0: np.ones(n)}
    letters.append(words.Letters(np.array(list(levels.values())), np.eye(n)))
    pasts = np.array(list(words.spanning(process.start, partial(words.suffixed, letters))))
    futures = np.array(list(words.spanning(np.ones(n), partial(words.prefixed, letters))))
    lefts, rights = {}, {}
    for label in sorted(levels):
        (past, past_error), (future, future_error) = (_span(each * levels[label]) for each in (pasts, futures))
        u, cosines, v = np.linalg.svd(past @ future.T, full_matrices=False)
        if (kept := cosines > past_error + future_error).any():
            lefts[label], rights[label] = (u[:, kept] / cosines[kept]).T @ past, v[kept] @ future
    sizes = tuple(map(len, lefts.values()))
    return _Reduction(tuple(lefts), sizes, np.vstack(list(lefts.values())), np.vstack(list(rights.values())).T)


def _span(rows: Floats) -> tuple[Floats, float]:
    """Orthonormal rows with the same span, and how far rounding may have turned them."""
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    kept = sizes > words.INDEPENDENT
    return directions[kept], ROUNDING / sizes[kept].min(initial=1.0)


def _spectral_basis(matrix: Floats, end: Floats, blocks: Sequence[slice]) -> NDArray[Any] | None:
    """Each block's eigenvectors, slowest first and scaled to add up to `end`, if that settles them."""
    basis = np.zeros(matrix.shape, np.complex128)
    for block in blocks:
        values, vectors = np.linalg.eig(matrix[block, block])
        margins = DISTINCT * np.abs(values) + 100 * ROUNDING * np.abs(matrix).max()
        if np.linalg.cond(vectors) * DISTINCT > 1 or (np.abs(values - values[:, None]) < margins).sum() > len(values):
            return None
        weights = np.linalg.solve(vectors, end[block])
        if np.abs(weights).min() < DISTINCT**2 * np.abs(weights).max() * np.linalg.cond(vectors):
            return None
        basis[block, block] = (vectors * weights)[:, np.lexsort((-values.imag, -values.real))]
    return basis if basis.imag.any() else basis.real


def _word_basis(matrices: Sequence[Floats], end: Floats, blocks: Sequence[slice]) -> Floats:
    """The first independent columns, shortest words first, with time counted in the mean rate of the modes."""
    n = len(end)
    unit = abs(np.trace(matrices[0])) / n if np.trace(matrices[0]) < -ROUNDING else 1.0
    found: list[list[Floats]] = [[] for _ in blocks]
    queue = [end]
    for column in queue:
        for block, columns in zip(blocks, found, strict=True):
            part = np.zeros(n)
            part[block] = column[block]
            known = np.linalg.qr(np.reshape(columns, (-1, n)).T)[0]
            rest = np.linalg.norm(part - known @ (known.T @ part))
            if len(columns) < block.stop - block.start and rest > 1e3 * words.INDEPENDENT * np.linalg.norm(end):
                columns.append(part)
                queue += [matrix @ part / unit for matrix in matrices]
    return np.array([column for columns in found for column in columns]).T


def _tidy(array: NDArray[Any]) -> NDArray[Any]:
    """The array with what is only rounding set to zero."""
    return np.where(np.abs(array) > ROUNDING * np.abs(array).max(), array, 0.0)
