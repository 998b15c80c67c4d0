"""Moving the centres."""

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.hcm.coarse import set_coarse, set_margins
from hpcclust.kernels.hcm.fine import ROUND_UP, set_fine, set_reach
from hpcclust.kernels.hcm.sweep import Centers
from hpcclust.kernels.hcm.tally import Block, streamed_distance, weight_of
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import convert, highest, load, magnitude, maximum, minimum, splat, store, where
from hpcclust.kernels.shuffles import fused_multiply_add, store_first, total
from hpcclust.kernels.sums import SPAN, load_span, read_lanes

_HUGE = 1e100
"""In the frame. Holding a centre within this only brings it nearer, and keeps its length finite."""


@kernel
def take_means(
    sums: Ints, units: Floats, parts: Floats, tolerance: float, centers: Floats, masses: Floats
) -> tuple[float, float]:
    """Move each centre that has any weight to its mean.

    Returns how much the objective falls by that, and how far that is off if each term was rounded.
    `tolerance` is how much a last bit of a mean may cost before it is worth correcting.
    """
    n_centers, n_columns = centers.shape
    fall = doubt = splat(0.0, SPAN)
    for center in range(n_centers):
        weights, weight_rests = read_lanes(sums[center], n_columns, 1, units, parts)
        mass, mass_rest = total(weights), total(weight_rests)
        masses[center] = mass
        for column in range(0, n_columns if mass > 0 else 0, SPAN):
            moments, rests = read_lanes(sums[center], column, n_columns - column, units, parts)
            means = moments / mass
            last_bits = magnitude(means) * 2.0**-52
            # The sum of (x - mean) is not quite 0, which counts far from the origin.
            excess = fused_multiply_add(-mass, means, moments) + rests - mass_rest * means
            better = where(last_bits * last_bits * mass > tolerance, means + excess / mass, means)
            excess -= (better - means) * mass
            steps = better - load_span(centers, center, column)
            fall += steps * (steps * mass + 2 * excess)
            doubt += magnitude(steps) * last_bits * mass
            store_first(centers, center * n_columns + column, n_columns - column, better)
    return total(fall), total(doubt)


@kernel
def place_centers(positions: Floats, centers: Centers, framed: Floats) -> None:
    """Get `centers` ready for a sweep at new positions. `framed` is scratch for one padded row."""
    n_centers, longest, second, fastest = len(positions), 0.0, 0.0, 0
    for center in range(n_centers):
        drift = centers.shrink[center] = _place(positions, center, centers, framed)
        second = max(second, min(drift, longest))
        if drift > longest:
            longest, fastest = drift, center
    for center in range(n_centers):
        centers.shrink[center] += second if center == fastest else longest
    set_margins(centers.coarse)
    set_reach(centers.fine, n_centers)


@inline
def _place(positions: Floats, center: int, centers: Centers, framed: Floats) -> float:
    """Returns at least how far the centre moved, in the frame."""
    (origin, scale), width = centers.frame, centers.rows.shape[1]
    largest = squared_drift = squared_length = splat(0.0, SPAN)
    for column in range(0, width, SPAN):
        values = load_span(positions, center, column)
        steps = values - load(centers.rows, center * width + column, SPAN)
        store(centers.rows, center * width + column, values)
        values = (values - convert(load(origin, column, SPAN), np.float64)) * scale
        values = maximum(minimum(values, _HUGE), -_HUGE)
        store(framed, column, values)
        largest = maximum(magnitude(steps), largest)
        squared_drift += (steps * scale) * (steps * scale)
        squared_length += values * values
    if highest(largest) == 0 and centers.columns[0, center] < np.inf:
        return 0.0
    for column in range(positions.shape[1]):
        centers.columns[column, center] = positions[center, column]
    length = np.sqrt(total(squared_length))
    set_coarse(centers.coarse, center, framed, length)
    set_fine(centers.fine, center, framed, length)
    return np.sqrt(total(squared_drift)) * ROUND_UP + 1e-20


@kernel
def find_farthest(block: Block, centers: Floats, distances: Floats, rows: Ints) -> None:
    """For each cluster, the first row of any weight at the largest squared distance above 0."""
    for row in range(len(block.points)):
        label = block.labels[row]
        if streamed_distance(block, row, centers) * ROUND_UP > distances[label] and weight_of(block, row) > 0:
            # In column order, as the definition has it: the rows of a cluster of two are always a near tie.
            distance = 0.0
            for column in range(block.points.shape[1]):
                distance += (block.points[row, column] - centers[label, column]) ** 2
            if distance > distances[label]:
                distances[label], rows[label] = distance, row
