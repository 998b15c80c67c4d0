"""`hpcclust chameleon`: clusters of any shape, by cutting and merging a neighbour graph."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from hpcclust.cli import options
from hpcclust.errors import InputError

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = "mpiexec -n 4 hpcclust chameleon points.h5 -k 9 -o result.h5"

_RULE_OF_OPTION = {"alpha": "ri-rc", "min_ri": "thresholds", "min_rc": "thresholds"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-k", type=options.cluster_count, metavar="C", help="the number of clusters (default: chosen)")
    add(
        "--neighbors",
        type=options.positive_integer,
        metavar="K",
        help="of each point in the graph (default: 2 ln n, at most 20)",
    )
    add(
        "--graph",
        choices=("mutual", "union"),
        default="mutual",
        help="mutual (the default) trusts points that list each other; union takes all edges alike",
    )
    add(
        "--part-size",
        type=options.positive_integer,
        metavar="N",
        help="the most points in a sub-cluster (default: n / 250, at least 16)",
    )
    add(
        "--merge",
        choices=("sums", "ri-rc", "thresholds"),
        default="sums",
        help="the rule: sums (the default), or one of the 1999 paper's; thresholds takes no -k",
    )
    add("--alpha", type=float, help="ri-rc: the power of the relative closeness (default: 2)")
    add(
        "--min-ri",
        type=float,
        metavar="T",
        help="thresholds: least relative interconnectivity (default: 0.2)",
    )
    add("--min-rc", type=float, metavar="T", help="thresholds: least relative closeness (default: 0.7)")
    options.add_metric(parser, period=True)
    options.add_seed(parser)
    options.add_output(parser)
    options.add_input(parser)


def run(team: "Team", args: Namespace) -> None:
    from hpcclust.algorithms.chameleon import ChameleonParams, chameleon
    from hpcclust.algorithms.metrics import Metric
    from hpcclust.cli.clustering import Prepared, run_clustering
    from hpcclust.io.messages import counted
    from hpcclust.io.result import Outcome

    given = {name: getattr(args, name) for name in _RULE_OF_OPTION if getattr(args, name) is not None}
    for name in given:
        if _RULE_OF_OPTION[name] != args.merge:
            raise InputError(f"--{name.replace('_', '-')} goes with --merge {_RULE_OF_OPTION[name]}")
    metric = Metric(args.metric, args.period)
    params = ChameleonParams(
        args.k, args.neighbors, args.graph, args.part_size, args.merge, **given, metric=metric, seed=args.seed
    )

    def cluster(prepared: Prepared) -> Outcome:
        result = chameleon(team, prepared.data, params)
        summary = f"merged from {counted(len(result.linkage) + 1, 'sub-cluster')}"
        if args.k is None:
            how = "by the thresholds" if args.merge == "thresholds" else "automatically; -k sets it"
            summary += f"; the number of clusters was chosen {how}"
        return Outcome(
            result.labels,
            result.n_clusters,
            per_row={"subclusters": result.subclusters},
            arrays={"linkage": result.linkage},
            attributes=result.sizes._asdict(),
            summary=summary,
        )

    parameters = {**vars(params), "metric": args.metric, "period": args.period}
    run_clustering(team, args, "chameleon", parameters, cluster)
