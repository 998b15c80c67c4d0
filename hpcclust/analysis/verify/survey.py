"""Holding each point's core flag and label against its neighbours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hpcclust.analysis.matrix_reading import pairs_within
from hpcclust.analysis.verify.claims import Claims
from hpcclust.analysis.verify.pieces import Outline, Pieces, outline
from hpcclust.analysis.verify.search import Pairs, PointSpace, search_until
from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.parallel.team import Team

_NO_ROW = np.iinfo(np.int64).max


class Survey(NamedTuple):
    wrong_core: Ints
    wrong_label: Ints
    """Global rows, among the owned ones."""
    pieces: Outline

    @staticmethod
    def of(claims: Claims, wrong_core: Bools, wrong_label: Bools, pieces: Pieces) -> "Survey":
        rows, owned = claims.rows, claims.owned
        return Survey(rows[wrong_core & owned], rows[wrong_label & owned], outline(claims, pieces.numbers()))


def survey_matrix(team: Team, matrix: Any, eps: float, min_samples: float, claims: Claims) -> Survey:
    """One pass over the entries above the diagonal. Collective."""
    owned = team.concatenate(np.full(len(claims.rows), team.rank)) == team.rank
    claims = Claims(*map(team.concatenate, claims))
    claims = claims._replace(owned=owned, on_seam=np.ones_like(owned), shared=np.ones_like(owned))
    core, n_rows = claims.core, len(owned)
    pieces, mass = Pieces(claims.labels, core), claims.weights * owned
    nearest, nearest_row = np.full(n_rows, np.inf), np.full(n_rows, _NO_ROW)
    for rows, columns, distances in pairs_within(team, matrix, eps):
        pieces.link(*(side[core[rows] & core[columns]] for side in (rows, columns)))
        for these, those in ((rows, columns), (columns, rows)):
            mass += np.bincount(these, claims.weights[those], n_rows)
            to_core = ~core[these] & core[those]
            _keep_nearest(nearest, nearest_row, these[to_core], those[to_core], distances[to_core])
    nearest_row = team.min(np.where(nearest == team.min(nearest), nearest_row, _NO_ROW))
    expected = np.where(nearest_row < n_rows, claims.labels.take(nearest_row, mode="clip"), -1)
    is_core = team.sum(mass) >= min_samples
    return Survey.of(claims, core != is_core, ~core & ~is_core & (claims.labels != expected), pieces)


class Surveyor:
    """For one tile. A sum of weights within the fraction `slack` of `min_samples` may fall either way."""

    def __init__(self, space: PointSpace, claims: Claims, min_samples: float, slack: float) -> None:
        self._space, self._claims = space, claims
        self._surely_core, self._maybe_core = min_samples * (1 + slack), min_samples * (1 - slack)
        self._wrong_core, self._wrong_label = np.zeros((2, len(claims.rows)), bool)
        self._pieces = Pieces(claims.labels, claims.core)

    def by_all_pairs(self, half: Pairs) -> Survey:
        """From every pair in one of its two orders: the quickest way where points have few neighbours."""
        everyone = np.arange(len(self._claims.rows))
        self._pieces.join(half)
        slots = np.concatenate([half.slots, half.neighbors, everyone])
        neighbors = np.concatenate([half.neighbors, half.slots, everyone])
        certain = np.concatenate([half.certain, half.certain, np.ones(len(everyone), bool)])
        self._judge(Pairs.whole(everyone, slots, neighbors, certain))
        return Survey.of(self._claims, self._wrong_core, self._wrong_label, self._pieces)

    def by_nearest(self, progress: Callable[[int, int], None]) -> Survey:
        """Look at no more of a point's neighbours than make it a core point."""
        claims, search = self._claims, self._space.search
        usual_weight = claims.weights.sum() / max(1, len(claims.weights)) or 1
        enough = int(np.clip(self._surely_core / usual_weight + 4, 12, 4096))
        done, crowded = ~claims.owned, np.zeros(len(claims.rows), bool)

        def visit(pairs: Pairs) -> Bools:
            surely_core = self._judge(pairs)
            self._pieces.join(pairs)
            crowded[pairs.queries], done[pairs.queries] = pairs.cut_short, surely_core | ~pairs.cut_short
            vouched = pairs.neighbors[pairs.central & surely_core[pairs.slots]]
            vouched = vouched[~done[vouched]]
            done[vouched] = crowded[vouched] = True
            self._wrong_core[vouched] = ~claims.core[vouched]
            progress(int(np.count_nonzero(done[::64])) * 100 // len(done[::64]), 100)
            return surely_core

        # Where points are dense, a few searches vouch for the many points between them.
        for stride in (enough, enough // 3, 1):
            search_until(search, np.flatnonzero(~done[::stride]) * stride, enough, visit)
        if crowded.any():
            self._pieces.join_crowded(self._space, np.flatnonzero(claims.core & (crowded | ~claims.owned)))
        return Survey.of(claims, self._wrong_core, self._wrong_label, self._pieces)

    def _judge(self, pairs: Pairs) -> Bools:
        """Note the faults of the queries, and return which of them are surely core points."""
        weights, queries = self._claims.weights[pairs.neighbors], pairs.queries
        most = np.bincount(pairs.slots, weights, len(queries))
        least = (
            most if pairs.certain.all() else np.bincount(pairs.slots, weights * pairs.certain, len(queries))
        )
        surely_core, maybe_core = least >= self._surely_core, most >= self._maybe_core
        self._wrong_core[queries] = np.where(self._claims.core[queries], ~maybe_core, surely_core)
        self._wrong_label[queries] = self._is_misplaced(pairs) & ~surely_core
        return surely_core

    def _is_misplaced(self, pairs: Pairs) -> Bools:
        """For each query, whether it is not a core point and has another label than the definition gives."""
        claims, n_queries = self._claims, len(pairs.queries)
        labels, core = claims.labels[pairs.queries], claims.core[pairs.queries]
        to_core = np.flatnonzero(~core[pairs.slots] & claims.core[pairs.neighbors])
        slots, neighbors = pairs.slots[to_core], pairs.neighbors[to_core]
        gaps = self._space.gaps(pairs.queries[slots], neighbors)
        nearest, nearest_row = np.full(n_queries, np.inf), np.full(n_queries, _NO_ROW)
        _keep_nearest(nearest, nearest_row, slots, claims.rows[neighbors], gaps)
        if self._space.rounding:
            eligible = gaps <= nearest[slots] + 2 * self._space.rounding
        else:
            eligible = claims.rows[neighbors] == nearest_row[slots]
        is_right = labels == -1
        is_right[slots[pairs.certain[to_core]]] = False
        is_right[slots[eligible & (claims.labels[neighbors] == labels[slots])]] = True
        return ~core & ~is_right


def _keep_nearest(nearest: Floats, nearest_row: Ints, slots: Ints, rows: Ints, distances: Floats) -> None:
    """Lower each slot's distance by the given ones, and note the lowest row at that distance."""
    nearest_row[slots[distances < nearest[slots]]] = _NO_ROW
    np.minimum.at(nearest, slots, distances)
    best = distances == nearest[slots]
    np.minimum.at(nearest_row, slots[best], rows[best])
