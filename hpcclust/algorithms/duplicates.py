"""Equal rows across ranks."""

import numpy as np

from hpcclust.arrays import Ints, Points, read_only
from hpcclust.kernels.duplicates import first_equal_rows, hash_rows
from hpcclust.parallel.exchange import Exchange
from hpcclust.parallel.team import Team


def first_appearances(team: Team, points: Points) -> Ints:
    """For each point, the lowest global row that equals it. Collective."""
    hashes, firsts = first_equal(team, points)
    if team.size == 1:
        return firsts
    # Only one of a pile travels, or the rank that its hash names would drown.
    picks = np.flatnonzero(firsts == np.arange(len(points)))
    exchange = Exchange(team, (hashes[picks] >> 32) % team.size, picks)
    rows = exchange.send(team.sum_before(len(points)) + np.arange(len(points)))
    originals = np.empty(len(points), np.int64)
    originals[picks] = exchange.reply(rows[first_equal(team, exchange.send(points))[1]])
    return originals[firsts]


def first_equal(team: Team, points: Points) -> tuple[Ints, Ints]:
    """Each point's hash, and the first of these points that equals it. Not collective."""
    points = read_only(points)
    hashes, firsts = np.empty(len(points), np.int64), np.arange(len(points))
    team.threads.run(hash_rows, len(points), points, hashes)
    ordered = np.sort(hashes)  # Several times quicker than the table at showing that all rows differ.
    if (ordered[1:] == ordered[:-1]).any():
        first_equal_rows(points, hashes, np.full(2 << len(points).bit_length(), -1, np.int32), firsts)
    return hashes, firsts
