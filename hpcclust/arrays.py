"""The kinds of array that the layers hand to each other."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Points: TypeAlias = Floats
"""One rank's rows: shape (n_local, n_columns), C order, finite, float32 or float64 alike on every rank."""


def read_only(values: Array) -> Array:
    """Numba would compile each kernel once for arrays that can be written and again for others."""
    view = values.view(np.ndarray)
    view.flags.writeable = False
    return view
