"""A rank-revealing factorisation of a Gram matrix, made once and applied often."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg

from ntkx.data.arrays import EPS, Array


class Factorisation:
    """K = G Gᵀ with G of shape (n, rank), by Cholesky with pivoting.

    The rank is decided on K scaled to a unit diagonal, so an input is never dropped for being short.
    A pivot is what a row adds to the rows before it. It counts as zero below `cutoff`, which covers
    the error of the entries it was made from and the rounding of the factorisation.
    """

    def __init__(self, gram: Array, entry_error: float) -> None:
        self.size = len(gram)
        self.cutoff = 16 * entry_error + 4 * self.size * EPS
        self.scales = np.sqrt(np.maximum(np.diag(gram), 0))
        divisor = np.where(self.scales > 0, self.scales, 1)
        unit = gram / divisor
        unit /= divisor[:, None]
        # The transpose is the same matrix in Fortran order, which LAPACK overwrites without a copy.
        factor, pivots, rank, _ = linalg.lapack.dpstrf(unit.T, tol=self.cutoff, lower=True, overwrite_a=True)
        self.rank = int(rank)
        self._order = pivots - 1
        self._factor = factor[:, : self.rank]
        for column in range(1, self.rank):
            self._factor[:column, column] = 0
        self._factor *= divisor[self._order, None]

    @property
    def independent_rows(self) -> np.ndarray:
        """Indices of `rank` inputs whose Gram matrix is regular."""
        return np.sort(self._order[: self.rank])

    def solve(self, rhs: Array) -> Array:
        """K⁺ rhs, for rhs of shape (n, k)."""
        out = np.zeros_like(rhs)
        if self.rank == self.size:
            out[self._order] = linalg.cho_solve((self._factor, True), rhs[self._order], check_finite=False)
        elif self.rank:
            rows, q, r = self._qr
            out[rows] = q @ linalg.solve_triangular(r, linalg.solve_triangular(r, q.T @ rhs[rows]), trans="T")
        return out

    def filtered(self, rhs: Array, gain: Callable[[Array], Array]) -> Array:
        """U gain(Λ) Uᵀ rhs, over the non-zero eigenvalues Λ of K."""
        values, vectors = self._eigen
        return vectors @ (gain(values)[:, None] * (vectors.T @ rhs))

    @property
    def eigenvalues(self) -> Array:
        """The non-zero eigenvalues, largest first."""
        return self._eigen[0]

    @cached_property
    def _qr(self) -> tuple[np.ndarray, Array, Array]:
        # With its longest rows first and its columns pivoted, Householder QR is accurate row by row.
        longest = np.argsort(-self.scales[self._order], kind="stable")
        q, r, _ = linalg.qr(self._factor[longest], mode="economic", pivoting=True, check_finite=False)
        return self._order[longest], q, r

    @cached_property
    def _eigen(self) -> tuple[Array, Array]:
        # The singular values of G resolve eigenvalues of K down to eps², and none is negative.
        left, singular, _ = linalg.svd(self._factor, full_matrices=False, check_finite=False)
        return singular**2, left[np.argsort(self._order)]
