"""Changes of the parameters that leave the observed process as it is (6.1).

States that look alike can be mixed: `inv(T) @ M @ T`, for each of a model's matrices M and any T with unit row sums
that mixes only such states, gives the same process. A direction is flat if it moves the matrices as some T near the
identity does, or not at all. This is algebra, so it holds however well or badly a fit has converged.
"""

from typing import Any, NamedTuple

import numpy as np

from bimarkov.arrays import Flags, Floats
from bimarkov.errors import InputError
from bimarkov.fitting.constrained.chart import Chart
from bimarkov.fitting.constrained.equations import Region, magnitudes
from bimarkov.fitting.constrained.space import Entries, Space
from bimarkov.fitting.uncertainty.nudges import Nudges
from bimarkov.models.arrivals import MMPP
from bimarkov.models.base import Model
from bimarkov.models.continuous import ContinuousModel
from bimarkov.models.continuous_chain import MMMP
from bimarkov.models.hidden import HiddenChain
from bimarkov.models.levels import same_level
from bimarkov.models.matrices import hollow, with_diagonal
from bimarkov.models.phase_type import PhaseType
from bimarkov.models.stepped import SteppedModel

NULL = 1e-7  # a singular value, in a matrix whose rows and columns have been brought to size 1


class _Form(NamedTuple):
    """What settles a process: matrices and a row that mixing changes, and other numbers that it does not."""

    matrices: Floats
    initial: Floats
    others: Floats
    alike: Flags

    def vector(self) -> Floats:
        """The first matrix's diagonal is left out, since the rest settles it."""
        return np.concatenate([hollow(self.matrices[:1]), self.matrices[1:], self.initial, self.others], axis=None)

    def mixings(self) -> Floats:
        """The change in `vector` as each state takes in a little of each other that is like it, a column each."""
        columns, size = [], len(self.alike)
        for i, j in np.argwhere(self.alike):
            E = np.outer(np.eye(size)[i], np.eye(size)[j] - np.eye(size)[i])
            change = self.matrices @ E - E @ self.matrices
            change[np.abs(change) < 1e-12 * (np.abs(self.matrices) @ np.abs(E) + np.abs(E) @ np.abs(self.matrices))] = 0
            initial = self.initial @ E if len(self.initial) else self.initial
            columns.append(_Form(change, initial, 0 * self.others, self.alike).vector())
        return np.reshape(columns, (-1, len(self.vector()))).T


def _form(model: Any) -> _Form:
    size, others = len(model.links), np.empty(0)
    if isinstance(model, SteppedModel):
        own = [array for array in model.channel.free.values() if len(array) == len(model.channel)]
        table = np.column_stack([array.reshape(len(array), -1) for array in own])
        kinds = np.unique(table, axis=0, return_inverse=True)[1][model.laws]
        matrices, others, alike = with_diagonal(model.links)[None], table.ravel(), kinds[:, None] == kinds
    elif isinstance(model, ContinuousModel):
        silent = with_diagonal(model.moves[0], model.moves[1:].sum(axis=(0, 2)))
        matrices, alike = np.array([silent, *model.moves[1:]]), same_level(model.phases)
    else:
        matrices, alike = np.zeros((1, size, size)), np.eye(size, dtype=np.bool_)
        others = np.concatenate(list(model.free.values()), axis=None)
    initial = np.empty(0) if model.initial is None else model.initial
    return _Form(matrices, initial, others, alike & ~np.eye(size, dtype=np.bool_))


def _is_rigid(space: Space, region: Region, model: Model) -> bool:
    """Whether no direction can be flat: no states look alike, or any mixing would leave the family."""
    chain = model.chain if isinstance(model, HiddenChain) else model
    keeps_its_shape = isinstance(chain, MMPP | MMMP) and region is space.region
    return isinstance(space, Entries) and (keeps_its_shape or not _form(model).alike.any())


def flat_directions(space: Space, chart: Chart, nudges: Nudges) -> Floats:
    """Orthonormal columns that span the flat directions, in the units of the nudges."""
    from scipy.linalg import block_diag, null_space

    models, count = space.models(chart.values), len(chart.independent)
    if not count or _is_rigid(space, chart.region, models[0]):
        return np.empty((count, 0))
    moved, _ = nudges.derivatives(lambda at: np.concatenate([_form(model).vector() for model in space.models(at)]))
    matrix = np.hstack([moved, block_diag(*(_form(model).mixings() for model in models))])
    matrix, scales = matrix[matrix.any(axis=1)], np.ones(matrix.shape[1])
    for _ in range(8 if len(matrix) else 0):  # rates may be many powers of ten apart
        matrix /= np.sqrt(np.abs(matrix).max(axis=1, keepdims=True))
        sizes = np.sqrt(np.where(matrix.any(axis=0), np.abs(matrix).max(axis=0), 1.0))
        matrix, scales = matrix / sizes, scales * sizes
    null = null_space(np.linalg.qr(matrix, mode="r"), NULL) if len(matrix) else np.eye(len(scales))
    # A mixing that changes nothing is null too, but moves no parameter.
    directions, sizes, _ = np.linalg.svd(null[:count], full_matrices=False)
    return np.linalg.qr(directions[:, sizes > NULL] / scales[:count, None])[0].astype(np.float64)


def parameter_count(space: Space, region: Region, values: Floats) -> int:
    """The dimension of the set of processes that the region allows. `values` lie well inside it."""
    count, model = int((region.low < region.high).sum()) - len(region.equations), space.models(values)[0]
    if _is_rigid(space, region, model):
        return count
    if isinstance(space, Entries) and region is space.region and _allows_every_mixing(space):
        return count - int(_form(model).alike.sum())
    space.require_small("counting those that are identifiable")
    # Guesses are often round numbers with a symmetry that the family lacks, so move off them.
    units = magnitudes(values)
    chart = Chart(region, values, units)
    own, units = values[chart.independent], units[chart.independent]
    shift = np.random.default_rng(0).uniform(-0.3, 0.3, len(own)) * np.minimum(chart.own.room(own), units)
    for scale in 0.25 ** np.arange(6):
        try:
            moved = chart.at(own + scale * shift)
            if region.room(moved).min() >= 0 and space.models(moved):
                chart = Chart(region, moved, magnitudes(moved))
                break
        except InputError:
            continue
    units = magnitudes(chart.values)[chart.independent]
    return count - flat_directions(space, chart, Nudges(chart, units)).shape[1]


def _allows_every_mixing(space: Entries) -> bool:
    """Whether the family has no zeros or held arrays that a mixing would disturb."""
    model = space.models(np.ones(len(space.start)))[0]
    form, whole = _form(model), hollow(model.links) + np.eye(len(model.links))
    if isinstance(model, ContinuousModel) and len(model.phases) == 1:
        whole = np.array([each for each in form.matrices if each.any()])
    if isinstance(model, SteppedModel) and "H" in model.free:
        whole = model.links
    is_held = space.places.keys() != model.free.keys()
    return bool(
        whole.all() and form.initial.all() and not is_held and (not isinstance(model, PhaseType) or model.exits.all())
    )
