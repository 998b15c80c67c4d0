import gzip
from unittest import mock

import h5py
import numpy as np
import pandas as pd
import pytest

from hpcclust.errors import InputError, RowError
from hpcclust.io import array_table
from hpcclust.io.inputs import read_points
from hpcclust.io.spec import InputSpec
from hpcclust.parallel.team import Team
from tests.io.reading import joined, read, read_block, saved

POINTS = np.random.default_rng(0).normal(size=(400, 2))


def as_csv(points, **options):
    return pd.DataFrame(points, columns=["x", "y"]).to_csv(index=False, **options).encode()


@pytest.mark.parametrize("n_ranks", [1, 2, 3, 8])
def test_several_files_are_one_data_set(tmp_path, on_ranks, n_ranks):
    parts = np.split(POINTS, [30, 31, 31, 60, 300, 340])
    np.save(tmp_path / "0.npy", parts[0])
    np.save(tmp_path / "2.npy", parts[2])
    pd.DataFrame(parts[3], columns=["X", "Y"]).to_parquet(tmp_path / "3.parquet")
    for number, pack in ((1, bytes), (4, gzip.compress), (5, gzip.compress), (6, bytes)):
        saved(tmp_path, pack(as_csv(parts[number])), f"{number}.csv")
    blocks = on_ranks(n_ranks, read_block, sorted(tmp_path.iterdir()), {}, 500)
    np.testing.assert_array_equal(joined(blocks), POINTS)
    assert blocks[-1].source.columns == ["x", "y"]


@pytest.mark.parametrize("other", ["y,x\n2,1\n", "x,y,z\n1,2,3\n"])
def test_columns_that_disagree_are_refused_until_they_are_named(tmp_path, other):
    paths = saved(tmp_path, "x,y\n1,2\n", "a.csv"), saved(tmp_path, other, "b.csv")
    with pytest.raises(InputError, match=r"disagree: .*a\.csv has x, y, but .*b\.csv has"):
        read(*paths)
    assert read(*paths, columns=("x", "y")).points.tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (("w",), "no column 'w'; it has name, x, a, a"),
        (("a",), "several columns 'a'; give the position, 2 or 3"),
        (("x", "1"), "twice"),
        (("name",), "line 2, column name: 'Ann' is not a number"),
    ],
)
def test_bad_choices_of_columns(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, "name,x,a,a\nAnn,1,2,3\n"), columns=columns)


def test_positions_may_be_ranges_unless_a_column_has_that_name(tmp_path):
    path = saved(tmp_path, "a,b,c,x0-1\n1,2,3,4\n")
    assert read(path, columns=("3", "0-2")).points.tolist() == [[4, 1, 2, 3]]
    assert read(saved(tmp_path, "a,b,0-1\n1,2,3\n"), columns=("0-1",), header=True).points.tolist() == [[3]]
    for beyond in ("1-3", "2-1"):
        with pytest.raises(InputError, match=f"no column '{beyond}'"):
            read(path, columns=(beyond,), header=True)


def test_what_is_no_file(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)


def test_weights_are_no_coordinate_and_keep_their_precision(tmp_path, on_ranks):
    weights = np.linspace(0.1, 1, 400)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(points=POINTS.astype(np.float32), mass=weights)
    blocks = on_ranks(3, read_block, [tmp_path / "a.h5"], {"weights": "mass"})
    np.testing.assert_array_equal(joined(blocks), POINTS.astype(np.float32), strict=True)
    np.testing.assert_array_equal(np.concatenate([block.weights for block in blocks]), weights)
    block = read(saved(tmp_path, "x,w,y\n1,2,3\n4,,6\n7,8,9\n"), weights="w", drop_missing=True)
    assert (block.points.tolist(), block.weights.tolist()) == ([[1, 3], [7, 9]], [2, 8])
    with pytest.raises(InputError, match="line 4 has the weight -1"):
        read(saved(tmp_path, "x,w\n1,2\n?,1\n3,-1\n"), weights="w", drop_missing=True)


def test_nan_on_the_last_rank_raises_on_all_or_is_dropped(tmp_path, on_ranks):
    np.save(tmp_path / "a.npy", POINTS)
    np.save(tmp_path / "b.npy", [[1, 2], [3, np.nan]])
    paths = [tmp_path / "a.npy", tmp_path / "b.npy"]
    with pytest.raises(InputError, match=r"b\.npy, row 1 .*column 1: the value is missing"):
        on_ranks(3, read_block, paths, {})
    blocks = on_ranks(3, read_block, paths, {"drop_missing": True})
    np.testing.assert_array_equal(joined(blocks), [*POINTS, [1, 2]])
    assert blocks[0].source.n_dropped == 1


def refuse_kept_row(comm, path, row):
    with Team(comm, 1) as team:
        block = read_points(team, InputSpec((path,), drop_missing=True))
        with block.naming_rows(team):
            raise RowError(row, "is zero")


def test_a_drivers_row_is_named_by_its_line(tmp_path, on_ranks):
    path = saved(tmp_path, "x,y\n1,2\n?,?\n\n3,4\n?,5\n0,0\n")
    with pytest.raises(InputError, match=r"table\.csv, line 7 is zero"):
        on_ranks(3, refuse_kept_row, path, 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_checksum_follows_the_values_and_not_the_ranks(tmp_path, on_ranks, dtype):
    points = np.random.default_rng(1).normal(size=(200_000, 3)).astype(dtype)
    nudged = points.copy()
    nudged[-1, -1] = np.nextafter(nudged[-1, -1], dtype(9))
    swapped = points[[1, 0, *range(2, len(points))]]
    checksums = []
    for values in (nudged, swapped, points * dtype([1, -1, 1]), points[:, ::-1], points):
        np.save(tmp_path / "a.npy", values)
        checksums.append(read(tmp_path / "a.npy").source.checksum)
    assert len(set(checksums)) == 5
    assert on_ranks(3, read_block, [tmp_path / "a.npy"], {})[0].source.checksum == checksums[-1]
    with mock.patch.object(array_table, "_BATCH_BYTES", 50_000), Team(None, 2) as threaded:
        assert read_points(threaded, InputSpec((tmp_path / "a.npy",))).source.checksum == checksums[-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("row", [0, 5000, 9999])
def test_the_largest_floats_are_finite_and_no_infinity_hides_among_them(tmp_path, on_ranks, dtype, row):
    points = np.full((10_000, 2), np.finfo(dtype).max)
    np.save(tmp_path / "a.npy", points)
    assert len(read(tmp_path / "a.npy").points) == 10_000
    for others in (points, np.ones_like(points)):
        others[row, 1] = -np.inf
        np.save(tmp_path / "a.npy", others)
        with pytest.raises(InputError, match=f"row {row} .*infinite"):
            on_ranks(2, read_block, [tmp_path / "a.npy"], {})
