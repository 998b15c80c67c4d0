"""What the commands that work on a stored result share. It imports NumPy."""

from argparse import Namespace
from typing import Any

from hpcclust.arrays import Ints
from hpcclust.errors import InputError
from hpcclust.io.funnel import on_first_rank
from hpcclust.io.messages import listed
from hpcclust.io.result import DROPPED, Result, load_result
from hpcclust.parallel.team import Team

NAMES = {"hcm": "HCM", "dbscan": "DBSCAN", "chameleon": "CHAMELEON"}


def open_result(team: Team, args: Namespace) -> Result:
    """Collective."""
    return on_first_rank(team, lambda: load_result(args.result))


def read_share(team: Team, result: Result, name: str) -> Any:
    """This rank's share of an array that has a value for each input row. Collective."""
    with team.agreement():
        values = result.read(name, team.share(result.source.n_rows))
    return values


def read_labels(team: Team, result: Result) -> Ints:
    """This rank's share of the labels, dropped rows included. Collective."""
    labels = read_share(team, result, "labels")
    with team.agreement():
        if labels.min(initial=0) < DROPPED or labels.max(initial=-1) >= result.n_clusters:
            raise InputError(
                f"{result.path} is damaged: it has labels beyond its {result.n_clusters:,} clusters"
            )
    return labels


def stored_eps(result: Result) -> float:
    """In the driver's units."""
    from hpcclust.algorithms.metrics import EARTH_RADIUS_KM

    return result.parameters["eps"] / (EARTH_RADIUS_KM if result.parameters["metric"] == "haversine" else 1)


def stored_centers(result: Result) -> Any:
    """In the driver's units."""
    return result.read("scaling/centers" if "scaling/centers" in result.datasets else "centers")


def is_prediction(result: Result) -> bool:
    return "predicted_by" in result.parameters


def describe_parameters(result: Result, only: tuple[str, ...] | None = None) -> str:
    """The parameters that are set, in words."""
    words = []
    for name, value in result.parameters.items():
        if value is None or value is False or (only is not None and name not in only):
            continue
        text = ",".join(f"{item:.10g}" for item in value) if isinstance(value, list) else str(value)
        text = f"{value:.10g}" if isinstance(value, float) else listed([text], longest=1000)
        unit = " km" if name == "eps" and result.parameters["metric"] == "haversine" else ""
        words.append(name if value is True else f"{name} {text}{unit}")
    return ", ".join(words)
