"""Which datasets of an HDF5 or netCDF-4 file are the table, and what its columns are called."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.array_table import as_text
from hpcclust.io.messages import listed
from hpcclust.io.spec import InputSpec


def choose_datasets(path: Path, file: h5py.File, spec: InputSpec) -> list[h5py.Dataset]:
    """One 2-D dataset, one table of records, or 1-D datasets of one length."""
    chosen = file.get(spec.dataset or "/")
    if chosen is None:
        raise InputError(f"{path} has no dataset {spec.dataset}; it holds {_offer(_candidates(file))}")
    if not spec.dataset and isinstance(file.get("points"), h5py.Group):
        chosen = file["points"]
    if isinstance(chosen, h5py.Group):
        chosen = _points_in(chosen) or chosen
    if not isinstance(chosen, h5py.Group):
        if not _is_table(chosen) and not _is_vector(chosen):
            shape = getattr(chosen, "shape", None)
            raise InputError(
                f"{path}: {chosen.name} holds {chosen.dtype} of shape {shape}; "
                "points need real numbers of shape (rows, columns)"
            )
        return [chosen]
    candidates = _candidates(chosen)
    if spec.dataset:  # A group that was named stands for its own columns before those of its subgroups.
        candidates = [found for found in candidates if found[0].parent == chosen] or candidates
    if spec.columns:
        wanted = {name.casefold() for name in spec.columns}
        candidates = [found for found in candidates if wanted <= _names(found)] or candidates
    if not candidates:
        raise InputError(f"{path} holds no 1-D or 2-D dataset of numbers in {chosen.name}")
    if len(candidates) > 1:
        raise InputError(
            f"{path} holds several data sets; choose with --dataset, or 1-D ones with --columns: "
            f"{_offer(candidates)}"
        )
    return candidates[0]


def column_titles(dataset: h5py.Dataset) -> list[str]:
    """A 1-D dataset's name. For a 2-D one, its attribute `columns` or the words on its second axis."""
    if dataset.ndim == 1:
        # netCDF adds this to the name of a variable if an axis has that name too.
        return (
            [] if dataset.dtype.names else [dataset.name.rpartition("/")[2].removeprefix("_nc4_non_coord_")]
        )
    sources = [np.ravel(dataset.attrs.get("columns", []))]
    sources += dataset.dims[1].values() if "DIMENSION_LIST" in dataset.attrs else []
    fitting = (
        titles for titles in sources if titles.shape == dataset.shape[1:] and titles.dtype.kind in "OSU"
    )
    return [as_text(title) for title in next(fitting, np.empty(0))[()]]


def vectors_in(group: h5py.Group) -> list[h5py.Dataset]:
    return [item for item in group.values() if _is_vector(item)]


def _points_in(group: h5py.Group) -> h5py.Dataset | None:
    """In a netCDF file, `points` may well be the name of an axis."""
    points = group.get("points")
    return points if isinstance(points, h5py.Dataset) and not points.is_scale else None


def _candidates(top: h5py.Group) -> list[list[h5py.Dataset]]:
    items = [top]
    # pandas keeps search trees in groups that start with _i_.
    top.visititems(lambda name, item: None if "/_i_" in f"/{name}" else items.append(item))
    candidates = [[item] for item in items if _is_table(item)]
    for group in (item for item in items if isinstance(item, h5py.Group)):
        by_length: dict[int, list[h5py.Dataset]] = {}
        for vector in vectors_in(group):
            by_length.setdefault(len(vector), []).append(vector)
        for vectors in by_length.values():
            # The axes of a netCDF file are not readings.
            readings = [vector for vector in vectors if not vector.is_scale]
            if any(vector.dtype.kind in "iuf" for vector in readings):
                candidates.append(readings)
    return candidates


def _is_vector(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.ndim == 1 and item.dtype.kind in "biufSO"


def _is_table(item: Any) -> bool:
    if not isinstance(item, h5py.Dataset):
        return False
    return item.ndim == 1 if item.dtype.names else item.ndim == 2 and item.dtype.kind in "biuf"


def _names(datasets: list[h5py.Dataset]) -> set[str]:
    """All that --columns could name, were these chosen."""
    first = datasets[0]
    beside = [vector for vector in vectors_in(first.parent) if len(vector) == len(first)]
    names = first.dtype.names or (
        title for item in ([first] if first.ndim == 2 else beside) for title in column_titles(item)
    )
    return {name.casefold() for name in names}


def _offer(candidates: list[list[h5py.Dataset]]) -> str:
    offers = [f"{listed([item.name for item in found], 12, 200)} {found[0].shape}" for found in candidates]
    more = f"; and {len(offers) - 100:,} more" if len(offers) > 100 else ""
    return "; ".join(offers[:100]) + more or "no table of numbers"
