"""npy, .bin, HDF5 and Parquet."""

import decimal
import random

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from hpcclust.errors import InputError
from tests.io.reading import joined, read, read_block, saved

POINTS = np.random.default_rng(0).normal(size=(50, 3))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    kind=st.sampled_from(["?", "i1", "u1", "i2", "u4", "i8", "u8", "f2", "f4", "f8", "g"]),
    byte_order=st.sampled_from("<>"),
    order=st.sampled_from("CF"),
    n_rows=st.integers(1, 20),
    picks=st.permutations(range(4)).flatmap(lambda all: st.integers(1, 4).map(lambda n: all[:n])),
    n_ranks=st.integers(1, 4),
)
def test_npy_in_any_type_and_order(tmp_path, on_ranks, kind, byte_order, order, n_rows, picks, n_ranks):
    stored = (np.random.default_rng(n_rows).random((n_rows, 4)) * 120).astype(byte_order + kind, order)
    np.save(tmp_path / "a.npy", stored)
    blocks = on_ranks(n_ranks, read_block, [tmp_path / "a.npy"], {"columns": tuple(map(str, picks))})
    assert {block.points.dtype for block in blocks} == {np.dtype("f4" if kind in ("f2", "f4") else "f8")}
    np.testing.assert_array_equal(joined(blocks), stored[:, picks].astype(float))


def test_npy_of_records_and_of_one_column(tmp_path):
    records = np.array([("a", 1, [2, 3]), ("b", 4, [5, 6])], [("name", "U1"), ("m", ">i2"), ("at", "f4", 2)])
    np.save(tmp_path / "records.npy", records)
    block = read(tmp_path / "records.npy")
    assert (block.source.columns, block.points.tolist()) == (["m", "at_0", "at_1"], [[1, 2, 3], [4, 5, 6]])
    np.save(tmp_path / "one.npy", [1.5, 2.5])
    assert read(tmp_path / "one.npy").points.tolist() == [[1.5], [2.5]]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the file was unpickled",)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([Trap()]), "pickled"),
        (np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        (np.zeros((0, 2)), "no rows"),
        (np.zeros((2, 2), complex), "complex"),
        (np.zeros((1, 100_001), "u1"), "the limit is 100,000"),
        (np.array([[1, 2**60], [2, 2**60 + 1]]), f"row 1 .*column 1: no float holds {2**60 + 1}"),
        (np.array([[1, 2], [3, np.inf]]), "row 1 .*column 1: 'inf' is infinite"),
    ],
)
def test_bad_npy_is_named(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=f"a.npy.*{message}"):
        read(tmp_path / "a.npy", drop_missing=True)


def pdsdbscan(shape, points):
    return np.array(shape, "<i4").tobytes() + points.astype("<f4").tobytes()


def test_bin_stays_float32(tmp_path, on_ranks):
    points = joined(on_ranks(3, read_block, [saved(tmp_path, pdsdbscan((50, 3), POINTS), "a.bin")], {}))
    np.testing.assert_array_equal(points, POINTS.astype(np.float32), strict=True)


@pytest.mark.parametrize("shape", [(51, 3), (49, 3), (2**31 - 1, 2**31 - 1), (-50, -3)])
def test_bin_whose_header_is_wrong(tmp_path, shape):
    with pytest.raises(InputError, match="its header claims"):
        read(saved(tmp_path, pdsdbscan(shape, POINTS), "a.bin"))


def hdf5(folder, **datasets):
    with h5py.File(folder / "a.h5", "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, chunks=(7, *values.shape[1:]), compression="gzip")
    return folder / "a.h5"


@pytest.mark.parametrize(
    ("datasets", "options"),
    [
        ({"points": POINTS, "other": POINTS + 1, "truth": np.arange(50)}, {}),
        ({"run/positions": POINTS.astype(">f8")}, {}),
        ({"a": POINTS + 1, "b": POINTS}, {"dataset": "b"}),
        ({"set/points": POINTS, "set/truth": np.arange(50), "points": POINTS + 1}, {"dataset": "set"}),
        ({"table": np.rec.fromarrays([np.full(50, b"a"), *POINTS.T], names="name,x,y,z")}, {}),
        ({"x": POINTS[:, 0], "y": POINTS[:, 1], "z": POINTS[:, 2], "id": np.arange(50)}, {}),
        (
            {"c": POINTS[:, 0], "b": POINTS[:, 1], "a": POINTS[:, 2], "short": np.ones(9)},
            {"columns": ("C", "b", "a")},
        ),
    ],
)
def test_hdf5_layouts(tmp_path, on_ranks, datasets, options):
    blocks = on_ranks(3, read_block, [hdf5(tmp_path, **datasets)], options)
    np.testing.assert_array_equal(joined(blocks), POINTS)


def test_a_dataset_may_name_its_columns(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["points"] = POINTS
        file["points"].attrs["columns"] = ["x", "y", "z"]
    block = read(tmp_path / "a.h5", columns=("Z", "0"))
    assert (block.source.columns, block.points.tolist()) == (["z", "x"], POINTS[:, [2, 0]].tolist())


@pytest.mark.parametrize("dataset", [None, "absent"])
def test_hdf5_candidates_are_listed(tmp_path, dataset):
    with pytest.raises(InputError, match=r"/a \(50, 3\); /g/b \(50, 3\)"):
        read(hdf5(tmp_path, **{"a": POINTS, "g/b": POINTS}), dataset=dataset)


def test_netcdf_fill_values_scale_factors_and_axes(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.create_dataset("obs", data=np.arange(5.0)).make_scale()
        file["heat"] = np.array([100, -32767, 300, 400, 500], "i2")
        file["heat"].attrs.update(_FillValue=np.array([-32767], "i2"), scale_factor=[0.5], add_offset=[10.0])
        file.create_dataset("rain", (5,), "f4", fillvalue=9.96921e36)[:4] = [1, 2, 3, 4]
        file["wind"] = np.array([-56, 1, -1, 2, 3], "i1")
        file["wind"].attrs.update(_Unsigned=np.bytes_("true"), valid_range=np.array([0, -6], "i1"))
    with pytest.raises(InputError, match=r"row 1 .*column heat: the value is missing \('-32767'\)"):
        read(tmp_path / "a.nc")
    assert read(tmp_path / "a.nc", drop_missing=True).points.tolist() == [[60, 1, 200], [210, 4, 2]]


def test_a_damaged_chunk_on_the_last_rank_raises_on_all(tmp_path, on_ranks):
    path = hdf5(tmp_path, points=POINTS)
    with h5py.File(path) as file:
        offset = file["points"].id.get_chunk_info(6).byte_offset
    with path.open("r+b") as raw:
        raw.seek(offset + 20)
        raw.write(b"damage")
    with pytest.raises(InputError, match=r"a\.h5, which may be damaged"):
        on_ranks(3, read_block, [path], {})


def test_hdf5_that_claims_more_than_it_holds(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("half", (100, 3), "f8", chunks=(10, 3))[:50] = POINTS
        file.create_dataset("vast", (10**11, 30), "f8", chunks=(10, 3), fillvalue=1)
    with pytest.raises(InputError, match="is not all written"):
        read(tmp_path / "a.h5", dataset="half")
    with pytest.raises(InputError, match=r"24,000\.0 GB.*nodes"):
        read(tmp_path / "a.h5", dataset="vast")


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


def whole_files(folder):
    np.save(folder / "a.npy", POINTS)
    pd.DataFrame(POINTS, columns=list("xyz")).to_parquet(folder / "a.parquet")
    binary = saved(folder, pdsdbscan((50, 3), POINTS), "a.bin")
    return [folder / "a.npy", binary, folder / "a.parquet", hdf5(folder, points=POINTS)]


def test_a_file_cut_anywhere_is_refused(tmp_path):
    for path in whole_files(tmp_path):
        content = path.read_bytes()
        for length in [*range(12), *range(12, len(content), len(content) // 15), len(content) - 1]:
            with pytest.raises(InputError, match=path.name):
                read(saved(tmp_path, content[:length], path.name))


def test_a_mangled_header_is_refused_or_still_accounts_for_every_byte(tmp_path):
    generator = random.Random(0)
    for path, header_length in zip(whole_files(tmp_path), (128, 8), strict=False):
        content, n_refused = path.read_bytes(), 0
        for _ in range(150):
            mangled = bytearray(content)
            mangled[generator.randrange(header_length)] = generator.choice(b"\0\xff(),-09'{<f")
            try:
                assert read(saved(tmp_path, bytes(mangled), path.name)).points.size == POINTS.size
            except InputError:
                n_refused += 1
        assert n_refused > 100
