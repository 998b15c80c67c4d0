"""`hpcclust score`: how good a clustering is."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.arrays import Ints, Points
    from hpcclust.io.result import Result
    from hpcclust.parallel.team import Team

EXAMPLE = """
hpcclust score result.h5
hpcclust score result.h5 --truth species
hpcclust score result.h5 --truth labels.npy --json"""

_LINES = {
    "ari": ("ARI", "1 is the same partition, 0 is chance"),
    "nmi": ("NMI", "1 is the same partition"),
    "ari_without_noise": ("ARI without noise", "leaving out the rows whose known label is -1"),
    "nmi_without_noise": ("NMI without noise", "likewise"),
    "silhouette": ("Silhouette", "-1 to 1, higher is better"),
    "davies_bouldin": ("Davies-Bouldin", "lower is better"),
    "calinski_harabasz": ("Calinski-Harabasz", "higher is better"),
}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_result(parser)
    add = parser.add_argument
    add(
        "--truth",
        metavar="COLUMN|FILE",
        help="known labels: a column of the input, a file, or another result",
    )
    add("--truth-column", metavar="NAME", help="which column or dataset of that file holds them")
    add(
        "--sample",
        type=options.positive_integer,
        default=10_000,
        metavar="N",
        help="the most rows whose silhouette is taken (default: 10000)",
    )
    options.add_seed(parser)
    add("--json", action="store_true", help="print JSON")


def run(team: "Team", args: Namespace) -> None:
    from hpcclust.cli.stored import open_result, read_labels

    result = open_result(team, args)
    labels = read_labels(team, result)
    scores: dict[str, Any] = {"notes": []}
    if args.truth or args.truth_column:
        with team.phase("compare"):
            _compare(team, result, labels, args, scores)
    try:
        _rate(team, result, labels, args, scores)
    except InputError as error:
        # Labels from a file of their own can be compared even if the input is gone.
        if args.input or not Path(args.truth or "").is_file():
            raise
        scores["notes"].append(f"There are no scores that need the input, because {error}.")
    if team.rank == 0:
        print(json.dumps(scores) if args.json else "\n".join(_report(scores)))


def _compare(team: "Team", result: "Result", labels: "Ints", args: Namespace, scores: dict[str, Any]) -> None:
    import numpy as np

    from hpcclust.analysis.agreement import agreement
    from hpcclust.analysis.truth import NOISE, UNKNOWN, find_truth, read_truth
    from hpcclust.io.funnel import on_first_rank
    from hpcclust.io.result import DROPPED

    spec, column = on_first_rank(team, lambda: find_truth(result, args.truth, args.truth_column, args.input))
    truth, name = read_truth(team, spec, column, result.source.n_rows)
    used = (truth != UNKNOWN) & (labels != DROPPED)
    n_used, n_noise = team.sum([np.count_nonzero(used), np.count_nonzero(used & (truth == NOISE))]).tolist()
    if not n_used:
        raise InputError(f"{spec.paths[0]} has no label in {name} for any row that was clustered")
    scores |= {**agreement(team, labels[used], truth[used])._asdict(), "n_compared": n_used}
    if 0 < n_noise < n_used:
        used &= truth != NOISE
        scores["ari_without_noise"], scores["nmi_without_noise"] = agreement(team, labels[used], truth[used])
    scores["notes"].append(f"Compared {n_used:,} rows with column {name} of {spec.paths[0]}.")


def _rate(team: "Team", result: "Result", labels: "Ints", args: Namespace, scores: dict[str, Any]) -> None:
    """The scores that need no known labels."""
    from hpcclust.analysis.dispersion import dispersion
    from hpcclust.analysis.geometry import Geometry
    from hpcclust.analysis.sampling import cluster_sizes
    from hpcclust.analysis.silhouette import silhouette
    from hpcclust.cli.clustering import prepare
    from hpcclust.io.messages import counted
    from hpcclust.io.reread import read_again

    geometry, notes = Geometry.of(result), scores["notes"]
    with team.phase("read"):
        block = read_again(team, result, args.input)
        points = prepare(team, block, geometry.name, result.scaling).data if block.matrix is None else None
    data = block.matrix if points is None else points
    labels = block.keep(labels)
    sizes, n_noise = cluster_sizes(team, labels)
    if not 1 < (sizes > 0).sum() < sizes.sum():
        notes.append("The scores without known labels need two clusters, and more points than clusters.")
        return
    if points is not None and geometry.is_flat:
        _refuse_overflow(team, points, labels)
    with team.phase("silhouette"):
        found = silhouette(team, data, labels, geometry, args.sample, args.seed)
    scores |= {
        "silhouette": found.mean,
        "silhouette_rows": found.n_scored,
        "silhouette_error": found.standard_error,
    }
    if found.n_scored < sizes.sum():
        notes.append(
            f"The silhouette is from a sample of {found.n_scored:,} of {sizes.sum():,} rows; "
            f"its standard error is {found.standard_error:.4f}."
        )
    if n_noise:
        notes.append(f"The scores without known labels leave out {counted(n_noise, 'noise point')}.")
    if block.weights is not None:
        notes.append("Each row counts once, whatever its weight.")
    if block.matrix is not None:
        notes.append(
            "Davies-Bouldin and Calinski-Harabasz need means, which a distance matrix does not have."
        )
        return
    with team.phase("dispersion"):
        scores |= dispersion(team, geometry.unroll(data), labels)._asdict()
    if not geometry.is_flat or geometry.norm != 2:
        where = "" if geometry.is_flat else " on circles" if len(geometry.wrapped) else " on the unit sphere"
        notes.append(f"Davies-Bouldin and Calinski-Harabasz use straight distances between points{where}.")


def _refuse_overflow(team: "Team", points: "Points", labels: "Ints") -> None:
    """Collective."""
    from hpcclust.analysis.geometry import LARGEST_VALUE

    largest = float(max(points.max(initial=0), -points.min(initial=0)))
    if largest > LARGEST_VALUE:  # Fill values that became noise do no harm.
        largest = float(abs(points[labels >= 0]).max(initial=0))
    if (largest := float(team.max(largest))) > LARGEST_VALUE:
        raise InputError(f"the clustered points reach {largest:.3g}, and their squared distances overflow")


def _report(scores: dict[str, Any]) -> Iterator[str]:
    for key, (name, meaning) in _LINES.items():
        if key in scores:
            value = f"{scores[key]:.4f}" if abs(scores[key]) < 1000 else f"{scores[key]:.6g}"
            yield f"{name:<18}{value:>12}   {meaning}"
    yield from scores["notes"]
