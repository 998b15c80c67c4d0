"""A checksum of values that is the same however they are divided among ranks."""

import hashlib
import threading

import numpy as np

from hpcclust.arrays import Array
from hpcclust.parallel.team import Team

LANES = 8191
"""A prime, so that the values of one column fall in all lanes."""


class Checksum:
    """Adds the bits of the i-th value to lane i mod 8191, which goes as fast as memory can be read.

    It notices edits, reordering and truncation. It is no defence against forgery.
    """

    def __init__(self) -> None:
        self._lanes = np.zeros(LANES, np.uint64)
        self._lock = threading.Lock()

    def add(self, values: Array, position: int) -> None:
        """Take in floats, the first of which has this position in the whole."""
        words = values.reshape(-1).view(f"u{values.itemsize}")
        n_whole = len(words) - len(words) % LANES
        sums = words[:n_whole].reshape(-1, LANES).sum(axis=0, dtype=words.dtype)
        sums[: len(words) - n_whole] += words[n_whole:]
        # Lanes wrap at the width of a word, so that a partial sum means the same on any rank.
        lanes = np.roll(sums, position % LANES).astype(np.uint64) << (64 - 8 * values.itemsize)
        with self._lock:
            self._lanes += lanes

    def digest(self, team: Team) -> str:
        """Of the values of all ranks. Collective."""
        return hashlib.sha256(team.sum(self._lanes).astype("<u8").data).hexdigest()[:32]
