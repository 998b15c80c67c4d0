"""npy and .bin."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpcclust.errors import InputError
from tests.io.reading import hdf5, joined, pdsdbscan, read, read_block, saved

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


@pytest.mark.filterwarnings("ignore:Stored array in format")
def test_npy_with_many_fields_in_any_script(tmp_path):
    names = [f"поле{number}" for number in range(1000)]
    np.save(tmp_path / "a.npy", np.ones(2, [(name, "f8") for name in names]))
    assert read(tmp_path / "a.npy").source.columns == names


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


def test_bin_stays_float32(tmp_path, on_ranks):
    points = joined(on_ranks(3, read_block, [saved(tmp_path, pdsdbscan((50, 3), POINTS), "a.bin")], {}))
    np.testing.assert_array_equal(points, POINTS.astype(np.float32), strict=True)


@pytest.mark.parametrize("shape", [(51, 3), (49, 3), (2**31 - 1, 2**31 - 1), (-50, -3)])
def test_bin_whose_header_is_wrong(tmp_path, shape):
    with pytest.raises(InputError, match="its header claims"):
        read(saved(tmp_path, pdsdbscan(shape, POINTS), "a.bin"))


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    fields=st.lists(
        st.tuples(st.sampled_from(["f8", "f8", "f4", ">f8", "i2"]), st.sampled_from([(), (), (2,)])),
        min_size=1,
        max_size=4,
    ),
    is_aligned=st.booleans(),
    data=st.data(),
)
def test_any_fields_of_any_records(tmp_path, fields, is_aligned, data):
    records = np.zeros(9, np.dtype([(f"f{n}", *field) for n, field in enumerate(fields)], align=is_aligned))
    for name in records.dtype.names:
        records[name] = np.random.default_rng(int(name[1:])).random(records[name].shape) * 1000
    columns = np.column_stack([records[name].astype(float) for name in records.dtype.names])
    positions = list(range(columns.shape[1]))
    picks = data.draw(st.just(positions) | st.lists(st.sampled_from(positions), min_size=1, unique=True))
    np.save(tmp_path / "a.npy", records)
    for path in (tmp_path / "a.npy", hdf5(tmp_path, table=records)):
        np.testing.assert_array_equal(read(path, columns=tuple(map(str, picks))).points, columns[:, picks])
