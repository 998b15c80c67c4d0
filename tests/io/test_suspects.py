import re

import numpy as np
import pandas as pd
import pytest

from hpcclust.errors import InputError
from hpcclust.io.inputs import read_points
from hpcclust.io.spec import InputSpec
from hpcclust.io.suspects import check_row_index
from hpcclust.parallel.team import Team
from tests.io.reading import hdf5, read, saved

ROWS = np.arange(40)
POINTS = np.random.default_rng(0).normal(size=(40, 2))


def checked(comm, paths, options):
    with Team(comm, 1) as team:
        block = read_points(team, InputSpec(tuple(paths), drop_missing=True, **options))
        assert check_row_index(team, block) is None
        return block.source.columns


def bare(folder, *columns, name="a.csv"):
    np.savetxt(folder / name, np.column_stack(columns), delimiter=",")
    return folder / name


def csv(folder, header=True, **columns):
    return saved(folder, pd.DataFrame(columns).to_csv(index=False, header=header))


INDEXED = {
    "no header": (lambda to: [csv(to, False, n=ROWS, a=POINTS[:, 0], b=POINTS[:, 1])], "1,2"),
    "unknown name": (lambda to: [csv(to, Nummer=ROWS + 1, a=POINTS[:, 0])], "a"),
    "R's name": (lambda to: [csv(to, X=ROWS + 1, x=POINTS[:, 0], y=POINTS[:, 1])], "x,y"),
    "names that need quotes": (lambda to: [csv(to, n=ROWS, **{"a; b": POINTS[:, 0]})], "1"),
    "integers, last, from 1001": (lambda to: [bare(to, (POINTS * 9).astype(int), 1001 + ROWS)], "0,1"),
    "1-D datasets": (lambda to: [hdf5(to, a=POINTS[:, 0], n=ROWS, z=POINTS[:, 1])], "a,z"),
    "wide": (lambda to: [bare(to, ROWS, np.tile(POINTS, 20))], "1-40"),
    "dropped rows": (lambda to: [bare(to, ROWS, np.where(ROWS % 3, POINTS[:, 0], np.nan))], "1"),
    "filtered": (lambda to: [bare(to, np.flatnonzero(np.arange(180) % 3), np.tile(POINTS, (3, 1)))], "1,2"),
    "equal at first": (lambda to: [bare(to, ROWS, ROWS > 37)], "1"),
    "several files": (
        lambda to: [bare(to, ROWS[:n], POINTS[:n], name=f"{n}.csv") for n in (2, 9, 40)],
        "1,2",
    ),
}


@pytest.mark.parametrize("n_ranks", [1, 7])
@pytest.mark.parametrize("case", INDEXED)
def test_a_row_index_is_refused_with_both_ways_out(tmp_path, on_ranks, case, n_ranks):
    write, others = INDEXED[case]
    paths = write(tmp_path)
    with pytest.raises(InputError, match=f"counts the rows.*out with --columns {others}, ") as refusal:
        on_ranks(n_ranks, checked, paths, {})
    without, whole = (
        checked(None, paths, {"columns": tuple(choice.strip(",").split(","))})
        for choice in re.findall(r"--columns (\S+)", str(refusal.value))
    )
    assert len(without) + 1 == len(whole) == read(*paths, drop_missing=True).points.shape[1]


COORDINATES = {
    "lattice": lambda to: bare(to, ROWS % 20, ROWS // 20),
    "one column": lambda to: bare(to, ROWS),
    "line": lambda to: bare(to, ROWS, 0 * ROWS, 7 - 0.1 * ROWS),
    "line with gaps": lambda to: bare(to, *[np.flatnonzero(np.arange(180) % 3)] * 2),
    "few, sorted": lambda to: bare(to, ROWS + (ROWS > 20), POINTS),
    "sparse, sorted": lambda to: bare(to, 3 * np.arange(120), np.tile(POINTS, (3, 1))),
    "cell centres": lambda to: bare(to, ROWS + 0.5, POINTS),
    "axes by name": lambda to: csv(to, x=ROWS, y=POINTS[:, 0]),
    "few rows": lambda to: bare(to, ROWS[:4], POINTS[:4]),
    "huge values": lambda to: bare(to, 1e308 * (-1) ** ROWS, 1e30 + ROWS, POINTS),
}


@pytest.mark.parametrize("case", COORDINATES)
def test_coordinates_that_count_are_clustered(tmp_path, on_ranks, case):
    path = COORDINATES[case](tmp_path)
    assert on_ranks(3, checked, [path], {})[0] == read(path).source.columns


def test_a_row_of_totals_is_refused_but_a_firm_of_that_name_is_not(tmp_path):
    rows = "firm,x,y\n" + "a,1.5,2\n" * 6
    with pytest.raises(InputError, match="line 8: 'Total' is a row of totals"):
        read(saved(tmp_path, rows + "Total,9,12\n"))
    assert len(read(saved(tmp_path, rows + "Total,2,3\n")).points) == 7
