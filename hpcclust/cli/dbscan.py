"""`hpcclust dbscan`: clusters by density."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from hpcclust.cli import options

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = """\
mpiexec -n 4 hpcclust dbscan points.h5 --eps 0.3 --min-samples 10 --standardize -o result.h5
hpcclust dbscan places.csv --metric haversine --eps 20 -o result.h5"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--eps",
        type=options.positive_number,
        required=True,
        help="the largest distance between neighbours; `hpcclust suggest` helps to choose it",
    )
    parser.add_argument(
        "--min-samples",
        type=options.positive_integer,
        default=5,
        metavar="N",
        help="the neighbours that make a core point, itself included (default: 5)",
    )
    options.add_metric(parser, period=True)
    options.add_output(parser)
    options.add_input(parser, weights=True)


def run(team: "Team", args: Namespace) -> None:
    import numpy as np

    from hpcclust.algorithms.dbscan import DbscanParams, dbscan
    from hpcclust.algorithms.metrics import EARTH_RADIUS_KM, Metric
    from hpcclust.cli.clustering import Prepared, run_clustering
    from hpcclust.io.messages import counted
    from hpcclust.io.result import Outcome

    params = DbscanParams(args.eps, args.min_samples, Metric(args.metric, args.period))
    if args.metric == "haversine":
        params = replace(params, eps=args.eps / EARTH_RADIUS_KM)

    def cluster(prepared: Prepared) -> Outcome:
        result = dbscan(team, prepared.release(), params, prepared.weights)
        summary = counted(int(team.sum(np.count_nonzero(result.core))), "core point")
        return Outcome(result.labels, result.n_clusters, per_row={"core": result.core}, summary=summary)

    parameters = {name: getattr(args, name) for name in ("eps", "min_samples", "metric", "period")}
    run_clustering(team, args, "dbscan", parameters, cluster)
