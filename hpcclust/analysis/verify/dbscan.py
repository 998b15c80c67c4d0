"""A DBSCAN result against the definition."""

from typing import Any

import numpy as np

from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.matrix_reading import pairs_within
from hpcclust.analysis.verify.findings import Findings
from hpcclust.analysis.verify.pieces import Pieces, components
from hpcclust.analysis.verify.search import Pairs, PointSpace, search_reach, search_until
from hpcclust.analysis.verify.slab import Claims, cut_slabs, merge_copies
from hpcclust.arrays import Bools, Floats, Ints, Points
from hpcclust.parallel.team import Team

_WEIGHT_ROUNDING = 1e-12
_NO_ROW = np.iinfo(np.int64).max


def verify_dbscan(
    team: Team,
    data: Any,
    geometry: Geometry,
    eps: float,
    min_samples: float,
    labels: Ints,
    core: Bools,
    weights: Floats | None = None,
) -> Findings:
    """Check every row, in memory that does not grow with eps. Collective.

    `data` is this rank's points, or for the precomputed metric the whole matrix.
    """
    findings = Findings()
    rows = int(team.sum_before(len(labels))) + np.arange(len(labels))
    findings.rows(team, "every core point is in a cluster", rows[core & (labels < 0)])
    has_fractions = team.any(weights is not None and bool((weights % 1).any()))
    everywhere = np.ones(len(labels), bool)
    weights = np.ones(len(labels)) if weights is None else weights
    claims = Claims(rows, labels.astype(np.int64), core, weights, everywhere, ~everywhere)
    if geometry.name == "precomputed":
        survey = _survey_matrix(team, data, eps, min_samples, claims)
    else:
        survey = _survey_points(
            team, data, geometry, eps, min_samples, _WEIGHT_ROUNDING * has_fractions, claims
        )
    claims, wrong_core, wrong_label, local_pieces = survey
    pieces, clusters, first_rows = _pieces_of_all_ranks(team, claims, local_pieces)

    claim = "the core points are those with min_samples neighbours within eps"
    findings.rows(team, claim, claims.rows[wrong_core & claims.owned])
    claim = "any other point is in the cluster of its nearest core point within eps, or else noise"
    findings.rows(team, claim, claims.rows[wrong_label & claims.owned])
    findings.clusters("core points within eps share a cluster", np.unique(clusters[_repeated(pieces)]))
    findings.clusters("each cluster's core points are connected", np.unique(clusters[_repeated(clusters)]))
    by_first_row = clusters[np.argsort(first_rows)]
    numbers = by_first_row[np.sort(np.unique(by_first_row, return_index=True)[1])]
    findings.clusters(
        "clusters are numbered by their lowest core row", numbers[numbers != np.arange(len(numbers))]
    )
    if not geometry.is_flat:
        findings.unchecked.append("distances within rounding of eps or of a tie, which may fall either way")
    if has_fractions:
        findings.unchecked.append("sums of weights within rounding of min_samples, which may fall either way")
    return findings


def _survey_points(
    team: Team,
    points: Points,
    geometry: Geometry,
    eps: float,
    min_samples: float,
    slack: float,
    claims: Claims,
) -> tuple[Claims, Bools, Bools, Ints]:
    """The points that this rank saw: their claims, wrong core flags, wrong labels, and pieces. Collective."""
    with team.phase("divide"):
        slab = cut_slabs(team, geometry.embed(points), claims, geometry, search_reach(geometry, eps))
        points, claims = merge_copies(*slab)
        space = PointSpace(points, geometry, eps, team.threads.count)
    with team.phase("neighbors"):
        survey = _Survey(team, space, claims, min_samples, slack)
    with team.phase("connect"):
        if survey.crowded.any():
            survey.pieces.join_crowded(space, np.flatnonzero(claims.core & (survey.crowded | ~claims.owned)))
        return claims, survey.wrong_core, survey.wrong_label, survey.pieces.numbers()


def _survey_matrix(
    team: Team, matrix: Any, eps: float, min_samples: float, claims: Claims
) -> tuple[Claims, Bools, Bools, Ints]:
    """As `_survey_points`, in one pass over the entries above the diagonal."""
    owned = team.concatenate(np.full(len(claims.rows), team.rank)) == team.rank
    claims = Claims(*map(team.concatenate, claims))._replace(owned=owned, shared=np.ones_like(owned))
    core, n_rows = claims.core, len(owned)
    pieces, mass = Pieces(claims.labels, core), claims.weights * owned
    nearest, nearest_row = np.full(n_rows, np.inf), np.full(n_rows, _NO_ROW)
    with team.phase("neighbors"):
        for rows, columns, distances in pairs_within(team, matrix, eps):
            pieces.link(*(side[core[rows] & core[columns]] for side in (rows, columns)))
            for these, those in ((rows, columns), (columns, rows)):
                mass += np.bincount(these, claims.weights[those], n_rows)
                to_core = ~core[these] & core[those]
                _keep_nearest(nearest, nearest_row, these[to_core], those[to_core], distances[to_core])
    nearest_row = team.min(np.where(nearest == team.min(nearest), nearest_row, _NO_ROW))
    expected = np.where(nearest_row < n_rows, claims.labels.take(nearest_row, mode="clip"), -1)
    is_core = team.sum(mass) >= min_samples
    return claims, core != is_core, ~core & ~is_core & (claims.labels != expected), pieces.numbers()


def _keep_nearest(nearest: Floats, nearest_row: Ints, slots: Ints, rows: Ints, distances: Floats) -> None:
    """Lower each slot's distance by the given ones, and note the lowest row at that distance."""
    nearest_row[slots[distances < nearest[slots]]] = _NO_ROW
    np.minimum.at(nearest, slots, distances)
    best = distances == nearest[slots]
    np.minimum.at(nearest_row, slots[best], rows[best])


class _Survey:
    """Looks at the neighbours of each owned point: all of them, or as many as make it a core point."""

    def __init__(
        self, team: Team, space: PointSpace, claims: Claims, min_samples: float, slack: float
    ) -> None:
        self._team, self._space, self._claims = team, space, claims
        self._surely_core, self._maybe_core = min_samples * (1 + slack), min_samples * (1 - slack)
        self.wrong_core, self.wrong_label, self.crowded = np.zeros((3, len(claims.rows)), bool)
        self.pieces, self._done = Pieces(claims.labels, claims.core), ~claims.owned
        usual_weight = claims.weights.sum() / max(1, len(claims.weights)) or 1
        enough = int(np.clip(min_samples / usual_weight + 4, 12, 4096))
        # Where points are dense, a few searches vouch for the many points between them.
        for stride in (enough, enough // 3, 1):
            search_until(space.search, np.flatnonzero(~self._done[::stride]) * stride, enough, self._visit)

    def _visit(self, pairs: Pairs) -> Bools:
        weights, queries = self._claims.weights[pairs.neighbors], pairs.queries
        surely_core = np.bincount(pairs.slots, weights * pairs.certain, len(queries)) >= self._surely_core
        maybe_core = np.bincount(pairs.slots, weights, len(queries)) >= self._maybe_core
        self.wrong_core[queries] = np.where(self._claims.core[queries], ~maybe_core, surely_core)
        self.wrong_label[queries] = self._is_misplaced(pairs) & ~surely_core
        self.crowded[queries] = pairs.cut_short
        self.pieces.join(pairs)
        self._done[queries] = surely_core | ~pairs.cut_short
        vouched = pairs.neighbors[pairs.central & surely_core[pairs.slots]]
        vouched = vouched[~self._done[vouched]]
        self._done[vouched] = self.crowded[vouched] = True
        self.wrong_core[vouched] = ~self._claims.core[vouched]
        self._team.progress(int(np.count_nonzero(self._done[::64])) * 100 // len(self._done[::64]), 100)
        return surely_core

    def _is_misplaced(self, pairs: Pairs) -> Bools:
        """For each query, whether it is not a core point and has another label than the definition gives."""
        claims, n_queries = self._claims, len(pairs.queries)
        labels, core = claims.labels[pairs.queries], claims.core[pairs.queries]
        to_core = ~core[pairs.slots] & claims.core[pairs.neighbors]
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


def _pieces_of_all_ranks(team: Team, claims: Claims, local_pieces: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs of piece and label among core points, and the lowest row of each. Collective."""
    local_pieces = local_pieces[claims.core] + team.sum_before(len(local_pieces))
    claims = claims.take(claims.core)
    seen = team.concatenate(_lowest_rows(local_pieces, claims.labels, claims.rows))
    shared = team.concatenate(np.column_stack([claims.rows, local_pieces])[claims.shared])
    # Two ranks' pieces that hold the same row are one.
    numbers, pieces = np.unique(seen[:, 0], return_inverse=True)
    shared = shared[np.argsort(shared[:, 0])]
    holders, same_row = np.searchsorted(numbers, shared[:, 1]), np.diff(shared[:, 0]) == 0
    joined = components(len(numbers), holders[:-1][same_row], holders[1:][same_row])[pieces]
    distinct = _lowest_rows(joined, seen[:, 1], seen[:, 2])
    distinct = distinct[distinct[:, 1] >= 0]  # Core points outside clusters are reported already.
    return distinct[:, 0], distinct[:, 1], distinct[:, 2]


def _lowest_rows(pieces: Ints, labels: Ints, rows: Ints) -> Ints:
    order = np.lexsort([labels, pieces])
    pieces, labels = pieces[order], labels[order]
    starts = np.flatnonzero((np.diff(pieces, prepend=-1) != 0) | (np.diff(labels, prepend=0) != 0))
    return np.column_stack([pieces[starts], labels[starts], np.minimum.reduceat(rows[order], starts)])


def _repeated(values: Ints) -> Bools:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse] > 1
