from unittest import mock

import numpy as np
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hpcclust.parallel import components
from hpcclust.parallel.team import Team
from tests.ranks import block


def connect_blocks(comm, pairs, most_shared):
    with Team(comm, 1) as team, mock.patch.object(components, "MOST_SHARED", most_shared):
        return components.connect(team, *block(comm, pairs).T)


@pytest.mark.parametrize("most_shared", [0, 10_000])
@pytest.mark.parametrize("shape", ["random", "chain"])
def test_roots_are_the_lowest_connected_ids(on_ranks, shape, most_shared):
    random, n_ids = np.random.default_rng(0), 2000
    path = random.permutation(n_ids)
    pairs = random.integers(n_ids, size=(1100, 2)) if shape == "random" else np.c_[path[1:], path[:-1]]
    groups = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (n_ids, n_ids)), directed=False)[
        1
    ]
    lowest = np.unique(groups, return_index=True)[1][groups]
    for ids, roots in on_ranks(6, connect_blocks, random.permutation(pairs), most_shared):
        assert len(ids)
        np.testing.assert_array_equal(roots, lowest[ids])
