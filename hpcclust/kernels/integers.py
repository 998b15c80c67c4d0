"""Integer casts inside kernels, typed as plain `int`.

An unsigned index spares Numba's test for a negative one. Arithmetic that mixes the two gives a float.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_CASTS: Any = np.int64, np.uintp
signed: Callable[[Any], int] = _CASTS[0]
unsigned: Callable[[Any], int] = _CASTS[1]
