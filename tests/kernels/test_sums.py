import math

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from hpcclust.kernels.hcm.tally import add_costs
from hpcclust.kernels.moments import add_powers
from hpcclust.kernels.sums import (
    LONE_UNITS,
    N_LONE_LIMBS,
    SPAN,
    limb_units,
    magnitude_range,
    read_sums,
)

terms = st.lists(st.floats(-1e270, 1e270) | st.floats(-4, 4), min_size=1, max_size=40)


@given(terms)
@example([1.0, 2.0**-53, 2.0**-200])
@example([1.0, 2.0**-53, -(2.0**-200)])
@example([1.0, -(2.0**-54), -(2.0**-200)])
@example([1e30, 0.1, -1e30, 5e-324])
def test_sums_equal_fsum(values):
    values = np.array(values)
    lone = np.zeros(N_LONE_LIMBS, np.int64)
    add_costs(lone, np.append(values, np.ones(SPAN)), len(values))
    assert read_sums(lone, LONE_UNITS) == math.fsum(values)

    smallest, largest = magnitude_range(0, len(values), values)
    units = limb_units(math.ulp(min(smallest, largest)), largest, len(values))
    limbs = np.zeros((len(units) - 1, SPAN), np.int64)
    add_powers(values[:, None].copy(), np.ones(SPAN), np.zeros(SPAN), 1, units, limbs)
    assert read_sums(limbs, units)[0] == math.fsum(values)
