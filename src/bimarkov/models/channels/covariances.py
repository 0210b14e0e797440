"""Covariance matrices: checks, whitening, and the set in which a fit keeps them. Each function takes a stack."""

from typing import NamedTuple

import numpy as np

from bimarkov.arrays import Floats
from bimarkov.errors import InputError

LEAST_EIGENVALUE = 1e-10  # of a fitted correlation matrix, so that components which move together can be whitened


def diagonals(matrices: Floats) -> Floats:
    return np.einsum("kii->ki", matrices)


def outer(vectors: Floats) -> Floats:
    return vectors[:, :, None] * vectors[:, None, :]


def checked(matrices: Floats) -> Floats:
    """Symmetric, positive definite matrices."""
    for k, matrix in enumerate(matrices):
        if np.abs(matrix).max() > 1e300:
            raise InputError(f"variances[{k}] has an entry beyond 1e300. Use a larger unit.")
        scales = np.sqrt(np.abs(matrix.diagonal()))
        if np.any(np.abs(matrix - matrix.T) > 1e-8 * np.outer(scales, scales)):
            raise InputError(f"variances[{k}] is not symmetric. Give a covariance matrix.")
        if not scales.all() or np.linalg.eigvalsh(matrix / np.outer(scales, scales))[0] < 1e-14:
            raise InputError(f"variances[{k}] is not positive definite. Add a little to its diagonal.")
    return (matrices + matrices.mT) / 2


def whitening(matrices: Floats) -> tuple[Floats, Floats]:
    """Upper triangular W with `W.T @ W` the inverse of each matrix, and the normal log-density at the mean."""
    scales = np.sqrt(diagonals(matrices))
    try:
        factors = np.linalg.cholesky((matrices / outer(scales))[:, ::-1, ::-1])[:, ::-1, ::-1]
    except np.linalg.LinAlgError:
        raise InputError("A covariance matrix has become singular. Drop a component that others determine.") from None
    whiteners = np.triu(np.linalg.inv(factors)) / scales[:, None, :]
    return whiteners, (np.log(diagonals(whiteners)) - 0.5 * np.log(2 * np.pi)).sum(axis=1)


def _root(matrices: Floats, scales: Floats) -> Floats:
    """A factor C of `C @ C.T`, the matrix without its negative eigenvalues, which are measured in these scales."""
    values, vectors = np.linalg.eigh(matrices / outer(scales))
    return np.asarray(scales[:, :, None] * (vectors * np.sqrt(np.maximum(values, 0.0))[:, None, :]) @ vectors.mT)


class Covariances(NamedTuple):
    """Matrices that exceed a diagonal floor by a positive semi-definite one. The floor has a row for each."""

    floor: Floats

    @classmethod
    def below(cls, matrices: Floats, floor: Floats) -> "Covariances":
        """The set with this floor, lowered as far as it must be to hold these matrices."""
        floor = np.maximum(floor, LEAST_EIGENVALUE * diagonals(matrices))
        least = np.linalg.eigvalsh(matrices / outer(np.sqrt(floor)))[:, :1]
        return cls(floor * np.clip(least, 1e-5, 1.0))

    def _base(self) -> Floats:
        return self.floor[:, :, None] * np.eye(self.floor.shape[1])

    def nearest(self, matrices: Floats) -> Floats:
        """The likeliest members for samples that have these covariances."""
        scales = np.sqrt(self.floor)
        inside = np.linalg.eigvalsh(matrices / outer(scales))[:, :1, None] >= 1
        return np.where(inside, matrices, self.values(_root(matrices - self._base(), scales)))

    def coordinates(self, values: Floats) -> Floats:
        return _root(values - self._base(), np.sqrt(diagonals(values)))

    def values(self, coordinates: Floats) -> Floats:
        return self._base() + coordinates @ coordinates.mT

    def pull_back(self, coordinates: Floats, gradient: Floats) -> Floats:
        return 2 * gradient @ coordinates
