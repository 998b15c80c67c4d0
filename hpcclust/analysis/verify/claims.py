"""What a DBSCAN result says of some points."""

from typing import NamedTuple

from hpcclust.arrays import Array, Bools, Floats, Ints


class Claims(NamedTuple):
    rows: Ints
    labels: Ints
    core: Bools
    weights: Floats
    owned: Bools
    """The point is checked here, where all its neighbours are in sight."""
    on_seam: Bools
    """Another tile has it too."""
    shared: Bools
    """Another rank has it too."""

    def take(self, picks: Array) -> "Claims":
        return Claims._make(values[picks] for values in self)
