"""Inputs on which spatial searches go wrong, each with DBSCAN's parameters."""

from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    points: np.ndarray
    eps: float
    min_samples: int
    metric: str = "euclidean"
    period: tuple | None = None
    weights: np.ndarray | None = None


def lattice(*sides):
    return np.indices(sides).reshape(len(sides), -1).T.astype(float)


def shell(n_points, n_columns):
    """The origin, and float32 points whose distances from it are 1 but for the last bit."""
    rays = np.random.default_rng(1).normal(size=(n_points, n_columns))
    return np.vstack([np.zeros(n_columns), rays / np.linalg.norm(rays, axis=1)[:, None]]).astype(np.float32)


def _cases():
    rng = np.random.default_rng(7)
    holed = rng.permutation(lattice(36, 36))[:850]
    cloud, cube = rng.normal(size=(700, 2)), rng.random((800, 3))
    pile = [[0.0, 0.0]] * 4
    turns = np.linspace(1, 40, 900)
    box = np.vstack([rng.random((500, 2)) * 10, [[0, 5], [10, 5], [0, 0], [10, 10], [10, 0]]])
    polar = np.column_stack(
        [rng.uniform(80, 90, 300) * rng.choice([-1, 1], 300), rng.uniform(-180, 180, 300)]
    )
    date_line = np.column_stack([rng.uniform(-9, 9, 300), (rng.uniform(170, 190, 300) + 180) % 360 - 180])
    globe = np.radians(np.vstack([polar, date_line, [[90, 0], [90, 120], [-90, 7], [0, 180], [0, -180]]]))
    file = np.column_stack([np.arange(1, 12) * 0.9, np.zeros(11)])
    between = np.array([[2.0], [-1], [-2], [-2], [0], [1], [2]])
    piles = np.repeat(lattice(4, 3) * 0.1, rng.integers(1, 120, 12), axis=0)
    grouped = rng.normal(size=(900, 25)) + 2 * rng.normal(size=(9, 25))[rng.integers(9, size=900)]
    grouped[:2] += 1e4
    return {
        "lattice": Case(holed, 1, 4),
        "lattice of tenths": Case(holed * 0.1, 0.1, 3),
        "float32 lattice of tenths": Case((holed * 0.1).astype(np.float32), 0.1, 3),
        "lattice diagonal": Case(rng.permutation(lattice(14, 14, 14))[:600], 2**0.5, 6),
        "eps whose square rounds down": Case(lattice(6, 6, 6), 3**0.5, 27),
        "manhattan lattice": Case(holed, 2, 10, "manhattan"),
        "chebyshev lattice": Case(holed.astype(np.float32), 1, 8, "chebyshev"),
        "border tied between clusters": Case(between, 1, 4),
        "border nearer the later cluster": Case(between + (between == 0) * 0.05, 1.1, 4),
        "core without its borders": Case(
            np.array([[0.0], [0.9], [-0.9], [1.7], [-1.7], [2.5], [-2.5]]),
            1,
            4,
            weights=np.array([2.0, 1, 1, 0, 0, 9, 9]),
        ),
        "blobs joined by a file": Case(np.vstack([pile, file, np.add(pile, [10.8, 0])]), 1, 5),
        "float32 far from the origin": Case((cloud * 3 + 1e6).astype(np.float32), 0.375, 5),
        "tiny eps in a huge range": Case(np.vstack([cloud * 1e-9, cloud * 1e15]), 1.5e-10, 4),
        "float32 squares vanish": Case((cloud * 1e-25).astype(np.float32), 1.5e-26, 4),
        "float32 squares overflow": Case((cloud * 1e25).astype(np.float32), 1.5e24, 4),
        "every magnitude": Case(10 ** rng.uniform(-100, 100, (600, 1)), 1e-3, 3),
        "fill value": Case(np.vstack([cloud, [[1e36, 1e36]]]).astype(np.float32), 0.15, 5),
        "integers": Case(rng.integers(-128, 128, (700, 2)).astype(np.float32), 10, 5),
        "mostly duplicates": Case(rng.permutation(piles), 0.1, 150),
        "piles just out of reach": Case(rng.permutation(piles), 0.1, 5),
        "all equal": Case(np.ones((300, 3)), 0.5, 5),
        "one column": Case(rng.normal(size=(800, 1)), 0.01, 5),
        "hundreds of columns": Case(rng.normal(size=(90, 300)).astype(np.float32), 22.6, 3),
        "sixteen columns": Case(rng.normal(size=(600, 16)), 3.4, 5),
        "many columns in groups": Case(grouped, 5.2, 4),
        "many columns on a lattice": Case(np.rint(grouped).astype(np.float32), 6, 4),
        "float32 shell of radius eps": Case(shell(500, 12), 1, 150),
        "winding cluster": Case(np.column_stack([turns * np.cos(turns), turns * np.sin(turns)]), 2, 2),
        "eps wider than a part": Case(cube, 0.55, 400),
        "eps wider than the data": Case(cube, 1e300, 5),
        "fewer rows than ranks": Case(cloud[:2], 5, 2),
        "one row": Case(cloud[:1], 5, 1),
        "no core point": Case(cloud, 0.2, 5000),
        "min_samples 1": Case(cloud, 0.1, 1),
        "weights": Case(cloud, 0.2, 3, weights=rng.choice([0, 0.1, 0.3, 1, 2.5], 700)),
        "weights that sum by rounding": Case(np.zeros((10, 1)), 1, 3, weights=np.full(10, 0.3)),
        "weighted piles": Case(piles, 0.11, 70, weights=rng.random(len(piles)) * 0.6),
        "periodic": Case(box, 0.5, 4, period=(10,)),
        "periodic float32 lattice": Case(holed.astype(np.float32) - 18, 1, 4, period=(36,)),
        "periodic in one column": Case(box, 0.6, 4, "manhattan", (0, 10)),
        "periodic with wide eps": Case(box, 4, 320, "chebyshev", (10, 10)),
        "periodic unwrapped": Case(box[:500] + rng.integers(-3, 3, (500, 2)) * 10, 0.5, 4, period=(10,)),
        "cosine": Case(rng.normal(size=(600, 3)) * 10 ** rng.uniform(-9, 9, (600, 1)), 0.012, 5, "cosine"),
        "haversine": Case(globe, 0.02, 5, "haversine"),
    }


CASES = _cases()
