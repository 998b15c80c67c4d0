"""Runs with costs that follow known formulas."""

import numpy as np

from hpcclust.scaling.timings import COST, Run


def make_run(points, ranks, seconds, threads=1, work=None, **fields):
    """Only the last rank takes `seconds`. `work` holds the costs of the phase between reading and writing."""
    costs = {phase: np.zeros(ranks, COST) for phase in ("startup", "read", "work", "total")}
    costs["startup"]["seconds"] = 99
    costs["total"]["seconds"][-1] = seconds
    costs["read"]["bytes"] = 10**9
    for name, value in {"seconds": seconds, "points": points // ranks, **(work or {})}.items():
        costs["work"][name] = value
    fields = {
        "study": "s",
        "command": "hcm",
        "data": "blobs",
        "repeat": 0,
        "strong": True,
        "weak": False,
    } | fields
    return Run(points=points, ranks=ranks, threads=threads, started="2020-01-01", costs=costs, **fields)
