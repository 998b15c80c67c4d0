"""What the three estimators share."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import validate_data

from hpcclust.arrays import Array, Ints
from hpcclust.errors import InputError
from hpcclust.estimators.call import Arguments, agree
from hpcclust.estimators.conversion import as_rows, as_weights, densified
from hpcclust.parallel.team import Team

Params = TypeVar("Params")

_PER_RANK = ("n_jobs", "verbose")


class Clusterer(ClusterMixin, BaseEstimator):
    labels_: Ints
    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._takes_matrix
        tags.input_tags.positive_only = self._takes_matrix
        tags.input_tags.sparse = not self._takes_matrix
        return tags

    @property
    def _takes_matrix(self) -> bool:
        return getattr(self, "metric", None) == "precomputed"

    def _fit_arguments(
        self, team: Team, X: Any, sample_weight: Any, make_params: Callable[[Array], Params]
    ) -> Arguments[Params]:
        """Checked arguments, alike on all ranks. Collective."""

        def prepare() -> Arguments[Params]:
            rows = self._rows(X, reset=True)
            n_rows = len(rows) if rows.ndim == 2 else (1 + int(np.sqrt(1 + 8 * len(rows)))) // 2
            return Arguments(rows, as_weights(sample_weight, n_rows), make_params(rows))

        def settings() -> dict[str, Any]:
            shared = {name: value for name, value in self.get_params().items() if name not in _PER_RANK}
            if hasattr(self, "feature_names_in_"):
                shared["the column names"] = self.feature_names_in_
            return shared

        arguments = agree(team, prepare, settings)
        if arguments.weights is not None and not team.any(arguments.weights.any()):
            raise InputError("every sample weight is zero")
        self.n_features_in_ = arguments.rows.shape[-1]
        return arguments

    def _rows(self, X: Any, reset: bool) -> Array:
        X = densified(X, self._takes_matrix)
        if _has_no_rows(X):  # A rank may have none, which scikit-learn would refuse.
            return np.empty((0, np.shape(X)[-1] if reset else self.n_features_in_))
        # On a plain array scikit-learn's own checks would cost as much as a small prediction.
        is_plain = type(X) is np.ndarray and X.ndim == 2 and X.shape[1] > 0 and X.dtype.kind == "f"
        fits = is_plain and (reset or X.shape[1] == getattr(self, "n_features_in_", None))
        if not fits or hasattr(self, "feature_names_in_"):
            options = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}
            X = validate_data(self, X, reset=reset, ensure_2d=not self._takes_matrix, **options)
        return as_rows(X, self._takes_matrix)


def _has_no_rows(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return not X
    return tuple(getattr(X, "shape", ()))[:1] == (0,)


def draw_seed(random_state: Any) -> int:
    """An integer is the seed itself, as with --seed."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))
