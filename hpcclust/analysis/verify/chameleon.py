"""What can be held against a CHAMELEON result. Its cuts are heuristic, so no definition fixes its labels."""

import numpy as np

from hpcclust.analysis.verify.copies import fingerprints, group_copies
from hpcclust.analysis.verify.findings import Findings
from hpcclust.analysis.verify.pieces import components
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team


def verify_chameleon(
    team: Team, points: Points | None, labels: Ints, n_clusters: int, subclusters: Ints, linkage: Floats
) -> Findings:
    """`points` is None for a distance matrix. The labels must be below `n_clusters`. Collective."""
    findings = Findings()
    rows = int(team.sum_before(len(labels))) + np.arange(len(labels))
    n_parts = len(linkage) + 1
    findings.fact(
        "/linkage is a tree over the sub-clusters, in SciPy's layout",
        _is_tree(linkage) and n_parts >= n_clusters,
    )
    stray = (subclusters < 0) | (subclusters >= n_parts)
    findings.rows(team, f"every point is in one of the {n_parts:,} sub-clusters", rows[stray])
    if findings.hold:
        branches = _cut(linkage, n_clusters)[subclusters]
        first_rows = np.full(n_clusters, np.iinfo(np.int64).max)
        np.minimum.at(first_rows, branches, rows)
        numbers = team.min(first_rows).argsort().argsort()
        claim = "the clusters are the top branches of /linkage, numbered by their first rows"
        findings.rows(team, claim, rows[numbers[branches] != labels])
    if points is not None:
        findings.rows(
            team, "equal points have equal labels", _unlike_their_copies(team, points, labels, rows)
        )
    findings.unchecked.append(
        "the neighbour graph, the cuts and the choice of the merges, which are not stored"
    )
    return findings


def _cut(linkage: Floats, n_branches: int) -> Ints:
    """Each leaf's branch, once the last merges are undone."""
    n_leaves = len(linkage) + 1
    children = linkage[: n_leaves - n_branches, :2].astype(int)
    parents = np.repeat(n_leaves + np.arange(len(children)), 2)
    return components(n_leaves + len(children), children.ravel(), parents)[:n_leaves]


def _is_tree(linkage: Floats) -> bool:
    if linkage.shape[1:] != (4,):
        return False
    n_leaves, children = len(linkage) + 1, linkage[:, :2]
    if not np.array_equal(np.sort(children, axis=None), np.arange(2 * n_leaves - 2)):
        return False
    counts = np.concatenate([np.ones(n_leaves), linkage[:, 3]])
    made_before = children.max(axis=1) < np.arange(n_leaves, 2 * n_leaves - 1)
    add_up = counts[children.astype(int)].sum(axis=1) == linkage[:, 3]
    return bool(made_before.all() and add_up.all() and (np.diff(linkage[:, 2], prepend=0) >= 0).all())


def _unlike_their_copies(team: Team, points: Points, labels: Ints, rows: Ints) -> Ints:
    if team.size > 1:
        exchange = Exchange(team, (fingerprints(points) % team.size).astype(np.intp))
        points, labels, rows = map(exchange.send, (points, labels, rows))
    order, repeats = group_copies(points)
    return rows[order[1:][repeats[1:] & (np.diff(labels[order]) != 0)]]
