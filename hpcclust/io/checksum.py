"""A checksum of values that is the same however they are divided among ranks."""

import hashlib

import numpy as np

from hpcclust.arrays import Array
from hpcclust.parallel.team import Team

_LANES = 2039
"""A prime, so that the values of one column fall in all lanes; and few enough for the fastest cache."""


class Checksum:
    """Adds the bits of the i-th value to lane i mod 2039, which goes as fast as memory can be read.

    It notices edits, reordering and truncation. It is no defence against forgery.
    """

    def __init__(self) -> None:
        self._lanes = np.zeros(_LANES, np.uint64)

    def add(self, values: Array, position: int) -> None:
        """Take in floats, the first of which has this position in the whole."""
        words = values.reshape(-1).view(f"u{values.itemsize}")
        n_before = min(-position % _LANES, len(words))
        n_after = (len(words) - n_before) % _LANES
        sums = words[n_before : len(words) - n_after].reshape(-1, _LANES).sum(axis=0, dtype=words.dtype)
        sums[position % _LANES :][:n_before] += words[:n_before]
        sums[:n_after] += words[len(words) - n_after :]
        # Lanes wrap at the width of a word, so that a partial sum means the same on any rank.
        self._lanes += sums.astype(np.uint64) << (64 - 8 * values.itemsize)

    def digest(self, team: Team) -> str:
        """Of the values of all ranks. Collective."""
        return hashlib.sha256(team.sum(self._lanes).astype("<u8").data).hexdigest()[:32]
