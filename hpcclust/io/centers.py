"""Reading a file of first centres for HCM."""

from pathlib import Path

import numpy as np

from hpcclust.arrays import Floats
from hpcclust.errors import InputError
from hpcclust.io.hdf5_file import is_hdf5, open_hdf5
from hpcclust.io.inputs import read_points
from hpcclust.io.messages import listed
from hpcclust.io.result import load_result
from hpcclust.io.source import Source
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team


def read_centers(path: Path) -> tuple[Floats, Source]:
    """The rows of a table in any input format or the centres of an HCM result, with their columns' names."""
    if not path.exists():
        raise InputError(f"--init takes k-means++, random or a file of centres, and there is no file {path}")
    if path.is_file() and is_hdf5(path):
        with open_hdf5(path) as file:
            is_result = "algorithm" in file.attrs and "centers" in file
        if is_result:
            result = load_result(path)
            return result.read("centers"), result.source
    with Team(n_threads=1) as alone:
        block = read_points(alone, InputSpec((path,)))
    return block.points.astype(np.float64), block.source


def match_columns(centers: Floats, theirs: Source, ours: Source) -> Floats:
    """The centres' columns in the input's order: by name if the two share any name, otherwise by position."""
    offered, wanted = ([name.casefold() for name in source.columns] for source in (theirs, ours))
    by_name = theirs.named and ours.named and offered != wanted and bool(set(offered) & set(wanted))
    if by_name and all(offered.count(name) == 1 for name in wanted):
        return np.ascontiguousarray(centers[:, [offered.index(name) for name in wanted]])
    if by_name or len(offered) != len(wanted):
        raise InputError(
            f"the centres of --init have {len(offered)} columns ({listed(theirs.columns)}), "
            f"which do not match the input's {len(wanted)} ({listed(ours.columns)})"
        )
    return centers
