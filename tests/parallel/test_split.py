from unittest import mock

import numpy as np
import pytest

from hpcclust.parallel import split
from hpcclust.parallel.team import Team
from tests.ranks import block

_RANDOM = np.random.default_rng(0)
_N = 40_000
POINTS = {
    "skewed": _RANDOM.lognormal(0, 3, (_N, 3)),
    "sorted": np.sort(_RANDOM.normal(size=(_N, 2)), axis=0),
    "mostly one point": _RANDOM.normal(size=(_N, 2)) * (_RANDOM.random((_N, 1)) < 0.1),
    "periodic rows": np.column_stack([np.arange(_N) % 10, _RANDOM.random(_N)]),
    "many columns": _RANDOM.normal(size=(_N, 40)) * np.arange(40),
}


def find_owners(comm, points, levels_per_stage):
    with Team(comm, 1) as team, mock.patch.object(split, "LEVELS_PER_STAGE", levels_per_stage):
        mine = block(comm, points).copy()
        edges = team.block_edges(len(mine))
        planes = split.choose_planes(team, mine, edges, keep_equal_together=False)
        return split.owners(team, planes, mine, int(edges[team.rank]))


@pytest.mark.parametrize("name", POINTS)
@pytest.mark.parametrize("levels_per_stage", [2, 6])
def test_parts_are_balanced(on_ranks, name, levels_per_stage):
    sizes = np.bincount(np.concatenate(on_ranks(7, find_owners, POINTS[name], levels_per_stage)), minlength=7)
    np.testing.assert_allclose(sizes, _N / 7, rtol=0.2)


def test_a_plane_avoids_a_pile(on_ranks):
    """The first column is by far the wider, but a plane across it would have most points in its halo."""
    points = np.column_stack([_RANDOM.choice([0.0, 100.0], _N, p=[0.7, 0.3]), _RANDOM.random(_N)])
    lower = np.concatenate(on_ranks(2, find_owners, points, 6)) == 0
    assert points[lower, 1].max() <= points[~lower, 1].min()
