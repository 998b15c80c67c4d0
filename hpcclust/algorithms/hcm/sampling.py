"""Samples of bounded size that are the same at any ranks.

Rows are drawn by priority sampling (Duffield, Lund and Thorup): a row's priority is its importance
over a uniform number that belongs to the row, and the highest priorities are kept.
"""

from typing import NamedTuple

import numpy as np

from hpcclust.algorithms.hcm.data import Data
from hpcclust.arrays import Floats, Ints, Points, read_only
from hpcclust.kernels.hcm.priorities import N_GRADES, grade_rows, lowest_priority


class Draw(NamedTuple):
    rows: Ints
    """Local rows, ascending."""
    chances: Floats
    """The chance that each had."""


class Sample(NamedTuple):
    """The same on every rank."""

    points: Points
    weights: Floats
    """How much of the data each point stands for."""


def draw_rows(data: Data, importance: Floats, count: int, key: int) -> Draw:
    """A little over `count` rows of all ranks, or all of any importance. Collective.

    `importance` is empty if it is the same for all rows.
    """
    grades = np.empty(len(data.points), np.uint16)

    def grade(start: int, stop: int) -> Ints:
        counts = np.zeros(N_GRADES, np.int64)
        grade_rows(start, stop, read_only(importance), key, data.first_row, grades, counts)
        return counts

    counts = sum(data.team.threads.run(grade, len(grades), grain=1 << 17), np.zeros(N_GRADES, np.int64))
    # Few grades matter: none below the one down to which a single rank has enough rows.
    floor, top = data.team.max([_lowest_needed(counts, count), grades.max(initial=1)])
    lowest_grade = max(1, int(floor) + _lowest_needed(data.team.sum(counts[floor : top + 1]), count))
    rows = np.flatnonzero(grades >= lowest_grade)
    threshold = lowest_priority(lowest_grade)
    return Draw(rows, np.minimum(_at(importance, rows), threshold) / threshold)


def _lowest_needed(counts: Ints, wanted: int) -> int:
    """The last place from which the counts add up to `wanted`, or 0."""
    return max(0, len(counts) - 1 - int(np.searchsorted(np.cumsum(counts[::-1]), wanted)))


def gather_sample(data: Data, draws: list[Draw]) -> Sample:
    """The rows of draws that had one key, or without any, all rows of weight above 0. Collective."""
    if draws:
        rows, places = np.unique(np.concatenate([draw.rows for draw in draws]), return_inverse=True)
        # The draws used the same uniform numbers, so a row's chance is the largest of those that took it.
        chances = np.zeros(len(rows))
        np.maximum.at(chances, places, np.concatenate([draw.chances for draw in draws]))
    else:
        rows = np.flatnonzero(data.weights) if len(data.weights) else np.arange(len(data.points))
        chances = np.ones(len(rows))
    points = data.points if len(rows) == len(data.points) else data.points.take(rows, axis=0)
    return Sample(
        read_only(data.team.concatenate(points)), data.team.concatenate(_at(data.weights, rows) / chances)
    )


def _at(values: Floats, rows: Ints) -> Floats:
    return values[rows] if len(values) else np.ones(len(rows))
