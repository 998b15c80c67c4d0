"""Options that several commands share."""

import csv
import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from hpcclust.io.spec import InputSpec
from hpcclust.limits import MOST_CLUSTERS

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "haversine", "precomputed")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def add_input(parser: ArgumentParser, *, weights: bool = False, standardize: bool = True) -> None:
    """The input files and how to read them; `input_spec` collects the values."""
    parser.add_argument(
        "inputs",
        nargs="+",
        type=Path,
        metavar="INPUT",
        help="HDF5, netCDF-4, .npy, Parquet, .bin or delimited text; several files are one data set",
    )
    group = parser.add_argument_group("reading the input")
    group.add_argument("--dataset", metavar="NAME", help="HDF5 dataset or group (default: /points)")
    group.add_argument(
        "--columns",
        type=names,
        metavar="A,B",
        help="names, or positions such as 0,2-5 (default: all numbers)",
    )
    if weights:
        group.add_argument("--weights", metavar="COLUMN", help="the column that holds each row's weight")
    if standardize:
        group.add_argument("--standardize", action="store_true", help="give columns mean 0 and deviation 1")
    group.add_argument("--drop-missing", action="store_true", help="label rows with a missing value -2")
    group.add_argument("--separator", type=_separator, metavar="C", help="text: a character, tab or space")
    group.add_argument("--header", choices=("yes", "no"), help="text: whether the first row holds names")
    group.add_argument("--decimal", choices=(".", ","), metavar="C", help="text: the decimal mark, . or ,")
    group.add_argument("--skip-lines", type=whole_number, default=0, metavar="N", help="text: title lines")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="text: if it is not UTF-8")


def input_spec(args: Namespace) -> InputSpec:
    return InputSpec(
        paths=tuple(args.inputs),
        dataset=args.dataset,
        columns=args.columns,
        weights=getattr(args, "weights", None),
        drop_missing=args.drop_missing,
        matrix=getattr(args, "metric", None) == "precomputed",
        separator=args.separator,
        header=None if args.header is None else args.header == "yes",
        decimal=args.decimal,
        skip_lines=args.skip_lines,
        encoding=args.encoding,
    )


def add_metric(parser: ArgumentParser, *, period: bool = False) -> None:
    parser.add_argument(
        "--metric",
        choices=METRICS,
        default="euclidean",
        metavar="NAME",
        help="euclidean (the default), manhattan, chebyshev, cosine, haversine (latitude and longitude in "
        "degrees, distances in km) or precomputed (the input is a distance matrix)",
    )
    if period:
        parser.add_argument(
            "--period", type=_lengths, metavar="L[,L...]", help="a periodic box: one side, or one a column"
        )


def add_output(parser: ArgumentParser, metavar: str = "R.h5", *, required: bool = True) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=required, metavar=metavar, help="the file to write"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace that file if it exists")


def add_result(parser: ArgumentParser, *, reads_input: bool = True) -> None:
    """A stored result as `args.result`, and as `args.input` where its input has moved to."""
    parser.add_argument("result", type=Path, metavar="R.h5", help="a result file")
    if reads_input:
        parser.add_argument(
            "--input", nargs="+", type=Path, metavar="FILE", help="the result's input, if it has moved"
        )


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=whole_number, default=0, help="of the random choices (default: 0)")


def whole_number(text: str) -> int:
    return _integer_within(text, 0, 2**63 - 1)


def positive_integer(text: str) -> int:
    return _integer_within(text, 1, 2**63 - 1)


def cluster_count(text: str) -> int:
    return _integer_within(text, 1, MOST_CLUSTERS)


def positive_number(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"needs a number above 0, not {text!r}")


def names(text: str) -> tuple[str, ...]:
    """A list with commas; a name that holds a comma stands in double quotes."""
    listed = tuple(
        name.strip() for row in csv.reader(text.splitlines(), skipinitialspace=True) for name in row
    )
    if not listed or not all(listed):
        raise ArgumentTypeError(f"needs names with commas between them, not {text!r}")
    return listed


def _integer_within(text: str, lowest: int, highest: int) -> int:
    try:
        value = int(text)
    except ValueError:
        raise ArgumentTypeError(f"needs a whole number, not {text!r}") from None
    if not lowest <= value <= highest:
        bound = f"at least {lowest}" if value < lowest else f"at most {highest:,}"
        raise ArgumentTypeError(f"must be {bound}, not {text}")
    return value


def _lengths(text: str) -> tuple[float, ...]:
    return tuple(positive_number(part) for part in text.split(","))


def _separator(text: str) -> str:
    character = _SEPARATOR_NAMES.get(text, text)
    if len(character) != 1 or not character.isascii() or character.isalnum() or character in '"\r\n':
        raise ArgumentTypeError(f"needs one punctuation mark, tab or space, not {text!r}")
    return character
