"""A DBSCAN result against the definition."""

import itertools
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.verify.claims import Claims
from hpcclust.analysis.verify.copies import merge_copies
from hpcclust.analysis.verify.dividing import Tile, cut_slabs, cut_tiles
from hpcclust.analysis.verify.findings import Findings
from hpcclust.analysis.verify.pieces import weld
from hpcclust.analysis.verify.search import PointSpace, search_reach, space_order
from hpcclust.analysis.verify.survey import Survey, Surveyor, survey_matrix
from hpcclust.arrays import Bools, Floats, Ints
from hpcclust.parallel.team import Team

MOST_LISTED_NEIGHBORS = 64
"""Up to this mean number of neighbours, all pairs of a small tile are listed."""
_WEIGHT_ROUNDING = 1e-12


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
    nowhere = np.zeros(len(labels), bool)
    weights = np.broadcast_to(1.0, len(labels)) if weights is None else weights
    claims = Claims(rows, labels, core, weights, owned=~nowhere, on_seam=nowhere, shared=nowhere)
    with team.phase("neighbors"):
        if geometry.name == "precomputed":
            surveys = [survey_matrix(team, data, eps, min_samples, claims)]
        else:
            slack = _WEIGHT_ROUNDING * has_fractions
            surveys = _survey_tiles(team, geometry.embed(data), claims, geometry, eps, min_samples, slack)
    wrong_core, wrong_label, outlines = zip(*surveys, strict=True)
    claim = "the core points are those with min_samples neighbours within eps"
    findings.rows(team, claim, np.concatenate(wrong_core))
    claim = "any other point is in the cluster of its nearest core point within eps, or else noise"
    findings.rows(team, claim, np.concatenate(wrong_label))
    with team.phase("connect"):
        _check_clusters(findings, weld(team.gather_all(weld(outlines))).parts)
    if not geometry.is_flat:
        findings.unchecked.append("distances within rounding of eps or of a tie, which may fall either way")
    if has_fractions:
        findings.unchecked.append("sums of weights within rounding of min_samples, which may fall either way")
    return findings


def _survey_tiles(
    team: Team,
    points: Floats,
    claims: Claims,
    geometry: Geometry,
    eps: float,
    min_samples: float,
    slack: float,
) -> list[Survey]:
    """Collective."""
    reach = search_reach(geometry, eps)
    points, claims = cut_slabs(team, points, claims, geometry, reach)
    tiles = cut_tiles(team.threads, points, claims, geometry, reach)
    started = itertools.count()

    @np.errstate(over="ignore", invalid="ignore")  # A distance that overflows is beyond eps.
    def survey(tile: Tile, n_threads: int = 1) -> Survey:
        team.progress(next(started), len(tiles))
        said = claims.take(tile.picks)._replace(owned=tile.owned, on_seam=tile.on_seam)
        distinct, said = merge_copies(points.take(tile.picks, axis=0), said)
        if tile.is_small:
            space = PointSpace(distinct, geometry, eps, n_threads)
            if pairs := space.all_pairs(MOST_LISTED_NEIGHBORS):
                return Surveyor(space, said, min_samples, slack).by_all_pairs(pairs)
        order = space_order(distinct)
        space = PointSpace(distinct.take(order, axis=0), geometry, eps, n_threads)
        progress = (lambda *_: None) if tile.is_small else team.progress
        return Surveyor(space, said.take(order), min_samples, slack).by_nearest(progress)

    # Small tiles have a thread each. A large or a lone one has them all.
    small = [tile for tile in tiles if tile.is_small and len(tiles) > 1]
    large = [tile for tile in tiles if not tile.is_small or len(tiles) == 1]
    surveys = team.threads.map(survey, small)
    with threadpool_limits(team.threads.count):
        return surveys + [survey(tile, team.threads.count) for tile in large]


def _check_clusters(findings: Findings, parts: Ints) -> None:
    """Each connected piece of the core points must be one cluster."""
    pieces, clusters, first_rows = parts[parts[:, 1] >= 0].T  # Core points in noise are reported already.
    findings.clusters("core points within eps share a cluster", np.unique(clusters[_repeated(pieces)]))
    findings.clusters("each cluster's core points are connected", np.unique(clusters[_repeated(clusters)]))
    by_first_row = clusters[np.argsort(first_rows)]
    numbers = by_first_row[np.sort(np.unique(by_first_row, return_index=True)[1])]
    misnumbered = numbers[numbers != np.arange(len(numbers))]
    findings.clusters("clusters are numbered by their lowest core row", misnumbered)


def _repeated(values: Ints) -> Bools:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[inverse] > 1
