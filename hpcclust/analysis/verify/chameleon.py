"""What can be held against a CHAMELEON result. Its cuts are heuristic, so no definition fixes its labels."""

import numpy as np

from hpcclust.analysis.verify.findings import Findings
from hpcclust.analysis.verify.slab import fingerprints, group_copies
from hpcclust.arrays import Floats, Ints, Points
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team


def verify_chameleon(
    team: Team, points: Points | None, labels: Ints, subclusters: Ints, linkage: Floats
) -> Findings:
    """`points` is None for a distance matrix. Collective."""
    findings = Findings()
    rows = int(team.sum_before(len(labels))) + np.arange(len(labels))
    n_parts = len(linkage) + 1
    findings.fact("/linkage is a tree over the sub-clusters, in SciPy's layout", _is_tree(linkage))
    stray = (subclusters < 0) | (subclusters >= n_parts)
    findings.rows(team, f"every point is in one of the {n_parts:,} sub-clusters", rows[stray])
    if points is not None:
        findings.rows(
            team, "equal points have equal labels", _unlike_their_copies(team, points, labels, rows)
        )
    findings.unchecked.append(
        "the neighbour graph, the cuts and the order of the merges, which are not stored"
    )
    return findings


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
