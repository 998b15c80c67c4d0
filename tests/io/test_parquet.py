import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from hpcclust.errors import InputError
from tests.io.reading import joined, read, read_block

POINTS = np.random.default_rng(0).normal(size=(50, 3))


@pytest.mark.parametrize("n_ranks", [1, 3, 8])
def test_parquet_by_row_groups(tmp_path, on_ranks, n_ranks):
    frame = pd.DataFrame(POINTS, columns=["x", "x.y", "z"], index=np.arange(50) ** 2).assign(name="a")
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=11)
    blocks = on_ranks(n_ranks, read_block, [tmp_path / "a.parquet"], {})
    np.testing.assert_array_equal(joined(blocks), POINTS)
    assert blocks[0].source.left_out == {"name": "not numbers", "__index_level_0__": "the row index"}


def test_parquet_types_and_nulls(tmp_path):
    columns = {
        "count": [2**60, None, 3],
        "price": [decimal.Decimal("0.30")] * 3,
        "small": pa.array([1, 2, 3], pa.float32()),
        "nanoseconds": [1, 2, 2**60 + 1],
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    assert read(path, columns=("count", "price"), drop_missing=True).points.tolist() == [
        [2**60, 0.3],
        [3, 0.3],
    ]
    assert read(path, columns=("small",)).points.dtype == np.float32
    with pytest.raises(InputError, match=r"row 1 .*column count: the value is missing"):
        read(path, columns=("count",))
    with pytest.raises(InputError, match=r"row 2 .*no float holds"):
        read(path)


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 3)]
)
def test_equal_lists_are_columns(tmp_path, on_ranks, kind):
    points = POINTS.astype(np.float32)
    columns = {
        "id": range(50),
        "at": pa.array(points.tolist(), kind),
        "tokens": [[1] * (n % 4) for n in range(50)],
    }
    parquet.write_table(pa.table(columns), path := tmp_path / "a.parquet", row_group_size=11)
    blocks = on_ranks(3, read_block, [path], {})
    np.testing.assert_array_equal(joined(blocks), points, strict=True)
    assert blocks[0].source.left_out == {"id": "row ids", "tokens": "lists of unequal length"}
    block = read(path, columns=("at_2", "id", "at_0"), weights="id")
    np.testing.assert_array_equal(block.points, np.c_[points[:, 2], range(50), points[:, 0]])
    assert read(path, columns=("AT",)).source.columns == ["at_0", "at_1", "at_2"]
    with pytest.raises(InputError, match="'at' holds 3 values in each row"):
        read(path, weights="at")


def test_gaps_in_lists_are_missing_and_an_odd_length_is_named(tmp_path):
    path = tmp_path / "a.parquet"
    parquet.write_table(pa.table({"at": [[1, 2], None, [3, None], [4, 5]]}), path)
    block = read(path, drop_missing=True)
    assert (block.points.tolist(), block.kept.tolist()) == ([[1, 2], [4, 5]], [True, False, False, True])
    with pytest.raises(InputError, match=r"row 1 .*column at_0: the value is missing"):
        read(path)
    parquet.write_table(pa.table({"at": [[1, 2], [3], [4, 5, 6], [7, 8], [9, 0]]}), path)
    with pytest.raises(InputError, match=r"row 1 .*column at: the list has 1 value, not 2"):
        read(path)
