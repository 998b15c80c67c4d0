"""Names for array types in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Points: TypeAlias = Floats
"""One rank's rows: shape (n_local, n_columns), C order, finite, float32 or float64 alike on every rank."""
