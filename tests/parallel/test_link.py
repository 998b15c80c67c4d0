import numpy as np
import pytest

from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team


def move_in_pieces(comm, n_rows, largest_message=None):
    """Checks every operation whose size grows with the data. Returns the most bytes in one buffer."""
    from hpcclust.parallel import link

    with pytest.MonkeyPatch.context() as patch, Team(comm, n_threads=1) as team:
        patch.setattr(link, "LARGEST_MESSAGE", largest_message or link.LARGEST_MESSAGE)
        rows = np.arange(100 * n_rows).reshape(n_rows, 100)
        mine = rows if team.rank == 0 else rows[:0]
        exchange = Exchange(team, np.ones(len(mine), np.uint16))
        received = exchange.send(mine)
        assert np.array_equal(received, rows if team.rank == 1 else rows[:0])
        assert np.array_equal(exchange.reply(received), mine)
        del exchange, received
        total = team.sum(rows)
        total //= team.size
        assert np.array_equal(total, rows)
        total *= team.rank == 0
        team._link.broadcast(total, 0)
        assert np.array_equal(total, rows)
        return rows.nbytes


@pytest.mark.parametrize("largest_message", [8, 100, 2392])
def test_buffers_over_the_largest_message_go_in_pieces(on_ranks, largest_message):
    assert on_ranks(3, move_in_pieces, 3, largest_message) == [2400] * 3
