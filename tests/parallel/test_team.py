import numpy as np
import pytest

from hpcclust.errors import InputError, RowError
from hpcclust.parallel.exchange import Exchange, Lookup
from hpcclust.parallel.team import Team
from tests.ranks import block


def collectives(comm):
    with Team(comm) as team:
        return (
            int(team.sum(team.rank + 1)),
            team.max([team.rank, -team.rank]).tolist(),
            int(team.sum_before(10)),
            team.block_edges(team.rank).tolist(),
            team.broadcast({"from": team.rank}, team.size - 1),
            team.gather_all("x" * team.rank),
            team.concatenate(np.full((team.rank, 2), team.rank)).tolist(),
        )


def test_collectives(on_ranks):
    for rank, answers in enumerate(on_ranks(3, collectives)):
        rows = [[1, 1], [2, 2], [2, 2]]
        assert answers == (6, [2, 0], 10 * rank, [0, 0, 1, 3], {"from": 2}, ["", "x", "xx"], rows)


def fail_on_last_rank(comm):
    with Team(comm) as team, team.agreement():
        if team.rank == team.size - 1:
            raise RowError(7, "is bad")


@pytest.mark.parametrize("n_ranks", [1, 3])
def test_bad_input_on_one_rank_raises_on_all(on_ranks, n_ranks):
    with pytest.raises(InputError, match="row 7 is bad"):
        on_ranks(n_ranks, fail_on_last_rank)


def route_by_remainder(comm, values):
    with Team(comm) as team:
        mine = block(comm, values)
        exchange = Exchange(team, mine % team.size)
        received = exchange.send(mine)
        fetched = Lookup(team, team.block_edges(len(mine)), mine).fetch(mine)
        return received, exchange.reply(received * 2), fetched


@pytest.mark.parametrize("n_ranks", [1, 2, 5, 8])
@pytest.mark.parametrize("n_rows", [3, 200])
def test_exchange_routes_replies_and_looks_up(on_ranks, n_ranks, n_rows):
    values = np.random.default_rng(0).permutation(n_rows)
    received, replies, fetched = zip(*on_ranks(n_ranks, route_by_remainder, values), strict=True)
    for rank in range(n_ranks):
        np.testing.assert_array_equal(received[rank], values[values % n_ranks == rank])
    np.testing.assert_array_equal(np.concatenate(replies), values * 2)
    np.testing.assert_array_equal(np.concatenate(fetched), values[values])
