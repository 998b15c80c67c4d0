"""HDF5 and netCDF-4."""

import h5py
import numpy as np
import pytest

from hpcclust.errors import InputError
from hpcclust.io.output import Output
from tests.io.reading import hdf5, joined, read, read_block

POINTS = np.random.default_rng(0).normal(size=(50, 3))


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


def test_a_table_with_strings_of_any_length(tmp_path):
    fields = [("x", "f8"), ("y", "f8"), ("name", h5py.string_dtype()), ("z", "f8")]
    table = np.array([(x, y, "a", z) for x, y, z in POINTS], fields)
    np.testing.assert_array_equal(read(hdf5(tmp_path, table=table)).points, POINTS)


def test_netcdf_as_its_own_library_lays_it_out(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.create_dataset("points", data=2.0 * np.arange(50)).make_scale()
        file.create_dataset("x", (5,), "f4").make_scale()
        file["_nc4_non_coord_x"], file["time"] = POINTS[:, 0], 7 * np.arange(50)
        file["time"].attrs["units"] = np.bytes_("hours since 2020-01-01")
        file["y"] = np.r_[POINTS[1:, 1], 9.969209968386869e36].astype("f4")
        file["y"].attrs["_Netcdf4Coordinates"] = [0]
    source = read(tmp_path / "a.nc", drop_missing=True).source
    assert (source.columns, source.left_out, source.n_dropped) == (["x", "y"], {"time": "times"}, 1)
    assert read(tmp_path / "a.nc", columns=("time", "x")).points[1].tolist() == [7, POINTS[1, 0]]


def test_the_words_on_a_netcdf_axis_name_the_columns(tmp_path):
    with h5py.File(tmp_path / "a.nc", "w") as file:
        file.update(data=POINTS, feature=["x", "y", "z"])
        file["feature"].make_scale()
        file["data"].dims[1].attach_scale(file["feature"])
    np.testing.assert_array_equal(read(tmp_path / "a.nc", columns=("z", "x")).points, POINTS[:, [2, 0]])


def test_links_to_other_files_are_followed_or_refused(tmp_path):
    hdf5(tmp_path, data=POINTS, first=POINTS[:, 0], second=POINTS[:, 1])
    with h5py.File(tmp_path / "links.h5", "w") as file:
        file.update({"points": h5py.ExternalLink("a.h5", "data"), "data": POINTS + 1})
        file.update({"g/x": h5py.ExternalLink("a.h5", "second"), "g/y": POINTS[:, 2]})
    np.testing.assert_array_equal(read(tmp_path / "links.h5").points, POINTS)
    block = read(tmp_path / "links.h5", dataset="g")
    assert (block.source.columns, block.points.tolist()) == (["x", "y"], POINTS[:, 1:].tolist())
    with pytest.raises(InputError, match=r"a\.h5 holds data of the input .*links\.h5"):
        Output(tmp_path / "a.h5", True, [tmp_path / "links.h5"])
    (tmp_path / "a.h5").unlink()
    for dataset in (None, "g"):
        with pytest.raises(InputError, match=r"is a link to a\.h5, which cannot be opened"):
            read(tmp_path / "links.h5", dataset=dataset)


def test_a_virtual_dataset_needs_all_its_parts(tmp_path):
    hdf5(tmp_path, data=POINTS)
    with h5py.File(tmp_path / "all.h5", "w") as file:
        for name, inner, n_rows in (
            ("points", "data", 50),
            ("misnamed", "other", 50),
            ("longer", "data", 51),
        ):
            layout = h5py.VirtualLayout((n_rows, 3), "f8")
            layout[:50] = h5py.VirtualSource("a.h5", inner, (50, 3))
            file.create_virtual_dataset(name, layout)
    np.testing.assert_array_equal(read(tmp_path / "all.h5").points, POINTS)
    with pytest.raises(InputError, match="holds data of the input"):
        Output(tmp_path / "a.h5", True, [tmp_path / "all.h5"])
    with pytest.raises(InputError, match=r"from other in .*a\.h5, which is not there"):
        read(tmp_path / "all.h5", dataset="misnamed")
    with pytest.raises(InputError, match="not all written"):
        read(tmp_path / "all.h5", dataset="longer")
    (tmp_path / "a.h5").unlink()
    with pytest.raises(InputError, match=r"from a\.h5, which is not there"):
        read(tmp_path / "all.h5")


def test_a_missing_filter_is_not_called_damage(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        points = file.create_dataset(
            "points", (2, 2), "f8", chunks=(2, 2), compression=300, allow_unknown_filter=True
        )
        points.id.write_direct_chunk((0, 0), b"packed")
    with pytest.raises(InputError, match=r"the filter 300.*HDF5_PLUGIN_PATH"):
        read(tmp_path / "a.h5")
