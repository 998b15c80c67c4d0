"""A checksum of values that is the same however they are divided among ranks."""

import hashlib
import math

import numpy as np

from hpcclust.arrays import Array
from hpcclust.parallel.team import Team

_LANES = 2039
"""A prime, so that the values of one column fall in all lanes; and few enough for the fastest cache."""


class Checksum:
    """Adds the bits of the i-th value to lane i mod 2039, which goes as fast as memory can be read.

    It notices edits, reordering and truncation. It is no defence against forgery.
    While the values are at hand it also notes whether all are finite.
    """

    def __init__(self) -> None:
        self._lanes = np.zeros(_LANES, np.uint64)
        self.is_finite = True

    def add(self, values: Array, position: int) -> None:
        """Take in floats, the first of which has this position in the whole."""
        flat, first_lane = values.reshape(-1), position % _LANES
        n_before = min(-position % _LANES, len(flat))
        stop = len(flat) - (len(flat) - n_before) % _LANES
        before, rounds, after = flat[:n_before], flat[n_before:stop].reshape(-1, _LANES), flat[stop:]
        word = np.dtype(f"u{flat.itemsize}")
        with np.errstate(all="ignore"):  # Squares are quicker to add than values to test, but may overflow.
            squares = np.vecdot(rounds, rounds).sum() + before @ before + after @ after
        self.is_finite = self.is_finite and bool(math.isfinite(squares) or np.isfinite(flat).all())
        sums = np.add.reduce(rounds.view(word), dtype=word)
        sums[first_lane : first_lane + n_before] += before.view(word)
        sums[: len(after)] += after.view(word)
        # Lanes wrap at the width of a word, so that a partial sum means the same on any rank.
        self._lanes += sums.astype(np.uint64) << (64 - 8 * values.itemsize)

    def digest(self, team: Team) -> str:
        """Of the values of all ranks. Collective."""
        return hashlib.sha256(team.sum(self._lanes).astype("<u8").data).hexdigest()[:32]
