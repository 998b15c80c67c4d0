"""Moving the centres."""

import numpy as np

from hpcclust.arrays import Floats, Ints
from hpcclust.kernels.hcm.sweep import Block, Centers, squared_distance, weight_of
from hpcclust.kernels.hcm.tiles import ROUND_UP, Frame, fill_filter
from hpcclust.kernels.jit import kernel
from hpcclust.kernels.shuffles import fused_multiply_add
from hpcclust.kernels.sums import read_sum


@kernel
def take_means(sums: Ints, units: Floats, parts: Floats, centers: Floats, masses: Floats) -> float:
    """Move each centre that has any weight to its mean. Returns how much the objective falls by that."""
    (n_centers, n_columns), fall = centers.shape, 0.0
    for center in range(n_centers):
        limbs = sums[center]
        mass, mass_rest = read_sum(limbs, n_columns, units, parts)
        masses[center] = mass
        for column in range(n_columns if mass > 0 else 0):
            moment, rest = read_sum(limbs, column, units, parts)
            mean = moment / mass
            step = mean - centers[center, column]
            # The mean is rounded, which counts far from the origin: this is the sum of (x - mean).
            excess = fused_multiply_add(-mass, mean, moment) + rest - mass_rest * mean
            fall += step * (step * mass + 2 * excess)
            centers[center, column] = mean
    return fall


@kernel
def place_centers(positions: Floats, frame: Frame, centers: Centers) -> None:
    """Get `centers` ready for a sweep at new positions."""
    n_centers, n_columns = positions.shape
    longest, second, fastest = 0.0, 0.0, 0
    for center in range(n_centers):
        squared = 0.0
        for column in range(n_columns):
            value = positions[center, column]
            squared += (value - centers.rows[center, column]) ** 2
            centers.rows[center, column] = centers.columns[column, center] = value
        drift = centers.shrink[center] = np.sqrt(squared) * frame.scale * ROUND_UP + 1e-20
        second = max(second, min(drift, longest))
        if drift > longest:
            longest, fastest = drift, center
    for center in range(n_centers):
        centers.shrink[center] += second if center == fastest else longest
    fill_filter(centers.sieve, frame, positions)


@kernel
def find_farthest(block: Block, centers: Floats, distances: Floats, rows: Ints) -> None:
    """For each cluster, the first row of any weight at the largest squared distance above 0."""
    for row in range(len(block.points)):
        label = block.labels[row]
        distance = squared_distance(block.points, row, centers, label)
        if distance > distances[label] and weight_of(block, row) > 0:
            distances[label], rows[label] = distance, row
