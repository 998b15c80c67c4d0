"""`hpcclust generate`: synthetic points and their true labels."""

import json
import shutil
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from hpcclust import __version__
from hpcclust.cli import options
from hpcclust.errors import InputError
from hpcclust.io.messages import in_bytes

if TYPE_CHECKING:
    from hpcclust.parallel.team import Team

EXAMPLE = "hpcclust generate blobs -n 1000000 -d 3 -k 16 -o points.h5"

_SHAPE_OPTIONS = {"n_clusters": "-k", "spread": "--spread", "side": "--side"}
_KIND_OPTIONS = {"blobs": ("n_clusters", "spread"), "uniform": ("side",), "walks": ("side",), "shapes": ()}
_BATCH_VALUES = 2**20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=_KIND_OPTIONS, metavar="KIND", help=", ".join(_KIND_OPTIONS))
    parser.add_argument("-n", type=options.positive_integer, required=True, metavar="N", help="rows")
    parser.add_argument(
        "-d", type=options.positive_integer, default=2, metavar="D", help="columns (default: 2)"
    )
    parser.add_argument(
        "-k", dest="n_clusters", type=options.cluster_count, metavar="C", help="blobs: how many (default: 8)"
    )
    parser.add_argument(
        "--spread", type=options.positive_number, help="blobs: the deviation of their centres (default: 10)"
    )
    parser.add_argument(
        "--side", type=options.positive_number, help="the cube of uniform (default: 1) or walks (100000)"
    )
    parser.add_argument("--float32", action="store_true", help="store single precision")
    options.add_seed(parser)
    options.add_output(parser, "F.h5")


def run(team: "Team", args: Namespace) -> None:
    import numpy as np

    from hpcclust.io.funnel import claim_output, shared_hdf5, write_rows
    from hpcclust.io.generators import generate
    from hpcclust.io.table import check_shape

    shape, dtype = _shape(args), np.dtype(np.float32 if args.float32 else np.float64)
    check_shape(args.output, args.n, args.d)
    output = claim_output(team, args.output, args.overwrite)
    with team.agreement():
        _check_room(args, args.n * (args.d * dtype.itemsize + 4))
    step = max(1, _BATCH_VALUES // args.d) * team.size
    with team.phase("generate"), shared_hdf5(team, output) as file:
        stored_points = stored_truth = None
        if file is not None:
            recipe = {"kind": args.kind, "seed": args.seed, **shape}
            file.attrs.update(generator=json.dumps(recipe), versions=json.dumps({"hpcclust": __version__}))
            stored_points = file.create_dataset("points", (args.n, args.d), dtype)
            stored_truth = file.create_dataset("truth", (args.n,), np.int32)
        for start in range(0, args.n, step):
            share = team.share(min(step, args.n - start))
            rows = range(start + share.start, start + share.stop)
            points, truth = generate(args.kind, args.n, args.d, args.seed, rows, **shape)
            write_rows(team, stored_points, points.astype(dtype, copy=False), start)
            write_rows(team, stored_truth, truth, start)
            team.progress(min(start + step, args.n), args.n)
    if team.rank == 0 and not args.quiet:
        print(f"Wrote {args.n:,} x {args.d:,} points ({args.kind}) and their true labels to {args.output}")


def _shape(args: Namespace) -> dict[str, Any]:
    shape = {name: getattr(args, name) for name in _SHAPE_OPTIONS if getattr(args, name) is not None}
    for name in shape:
        if name not in _KIND_OPTIONS[args.kind]:
            raise InputError(f"{_SHAPE_OPTIONS[name]} does not apply to {args.kind}")
    return shape


def _check_room(args: Namespace, needed: int) -> None:
    free = shutil.disk_usage(args.output.resolve().parent).free
    if needed > free:
        raise InputError(
            f"cannot write {args.output}: it needs {in_bytes(needed)} of disk; {in_bytes(free)} are free"
        )
