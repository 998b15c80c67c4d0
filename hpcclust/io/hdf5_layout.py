"""Which datasets of an HDF5 or netCDF-4 file are the table, and what its columns are called."""

import posixpath
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcclust.errors import InputError
from hpcclust.io.array_table import as_text
from hpcclust.io.messages import listed
from hpcclust.io.spec import InputSpec

Datasets = dict[str, h5py.Dataset]
"""By their paths in the file. Behind a link to another file, a dataset's own name is not its path."""


def choose_datasets(path: Path, file: h5py.File, spec: InputSpec) -> Datasets:
    """One 2-D dataset, one table of records, or 1-D datasets of one length."""
    name = posixpath.normpath("/" + (spec.dataset or "").lstrip("/"))
    if name not in file:
        raise InputError(f"{path} has no dataset {spec.dataset}; it holds {_offer(_candidates(file, '/'))}")
    while isinstance(item := _follow(path, file, name), h5py.Group) and "points" in item:
        inner = posixpath.join(name, "points")
        points = _follow(path, file, inner)
        if getattr(points, "is_scale", False) or (isinstance(points, h5py.Group) and name != "/"):
            break  # In a netCDF file it may well be the name of an axis.
        name = inner
    if isinstance(item, h5py.Group):
        return _only_candidate(path, file, name, spec)
    if not _is_table(item) and not _is_vector(item):
        raise InputError(
            f"{path}: {name} holds {item.dtype} of shape {getattr(item, 'shape', None)}; "
            "points need real numbers of shape (rows, columns)"
        )
    return {name: item}


def vectors_beside(file: h5py.File, chosen: Datasets) -> Datasets:
    """The other 1-D datasets of the same group that have as many rows."""
    name, first = next(iter(chosen.items()))
    vectors = _vectors(file, posixpath.dirname(name))
    return {name: item for name, item in vectors.items() if len(item) == len(first) and name not in chosen}


def column_titles(name: str, dataset: h5py.Dataset) -> list[str]:
    """A 1-D dataset's name. For a 2-D one, its attribute `columns` or the words on its second axis."""
    if dataset.ndim == 1:
        # netCDF adds this to the name of a variable if an axis has that name too.
        return [] if dataset.dtype.names else [posixpath.basename(name).removeprefix("_nc4_non_coord_")]
    sources = [np.ravel(dataset.attrs["columns"])] if "columns" in dataset.attrs else []
    sources += dataset.dims[1].values() if "DIMENSION_LIST" in dataset.attrs else []
    for titles in sources:
        if titles.shape == dataset.shape[1:] and titles.dtype.kind in "OSU":
            return [as_text(title) for title in titles[()]]
    return []


def _follow(path: Path, file: h5py.File, name: str) -> Any:
    link = file.get(name, getlink=True) if name != "/" else None
    if isinstance(link, h5py.SoftLink | h5py.ExternalLink) and file.get(name) is None:
        target = getattr(link, "filename", link.path)
        raise InputError(f"{path}: {name} is a link to {target}, which cannot be opened")
    return file[name]


def _only_candidate(path: Path, file: h5py.File, group: str, spec: InputSpec) -> Datasets:
    candidates = _candidates(file, group)
    if spec.dataset:  # A group that was named stands for its own columns before those of its subgroups.
        candidates = [found for found in candidates if _group_of(found) == group] or candidates
    if spec.columns:
        wanted = {name.casefold() for name in spec.columns}
        candidates = [found for found in candidates if wanted <= _names(file, found)] or candidates
    if not candidates:
        raise InputError(f"{path} holds no 1-D or 2-D dataset of numbers in {group}")
    if len(candidates) > 1:
        raise InputError(
            f"{path} holds several data sets; choose with --dataset, or 1-D ones with --columns: "
            f"{_offer(candidates)}"
        )
    (chosen,) = candidates
    if not spec.columns and all(map(_is_vector, chosen.values())):
        for member in file[_group_of(chosen)]:  # A broken link may be a column.
            _follow(path, file, posixpath.join(_group_of(chosen), member))
    return chosen


def _candidates(file: h5py.File, top: str) -> list[Datasets]:
    items = {top: file[top]}
    file[top].visititems(lambda name, item: items.update({posixpath.join(top, name): item}))
    # pandas keeps search trees in groups that start with _i_.
    items = {name: item for name, item in items.items() if "/_i_" not in name}
    candidates = [{name: item} for name, item in items.items() if _is_table(item)]
    for group in (name for name, item in items.items() if isinstance(item, h5py.Group)):
        by_length: dict[int, Datasets] = {}
        for name, vector in _vectors(file, group).items():
            if not vector.is_scale:  # The axes of a netCDF file are not readings.
                by_length.setdefault(len(vector), {})[name] = vector
        candidates += [
            vectors
            for vectors in by_length.values()
            if any(item.dtype.kind in "iuf" for item in vectors.values())
        ]
    return candidates


def _vectors(file: h5py.File, group: str) -> Datasets:
    return {posixpath.join(group, name): item for name, item in file[group].items() if _is_vector(item)}


def _group_of(datasets: Datasets) -> str:
    return posixpath.dirname(next(iter(datasets)))


def _is_vector(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and item.ndim == 1 and item.dtype.kind in "biufSO"


def _is_table(item: Any) -> bool:
    if not isinstance(item, h5py.Dataset):
        return False
    return item.ndim == 1 if item.dtype.names else item.ndim == 2 and item.dtype.kind in "biuf"


def _names(file: h5py.File, datasets: Datasets) -> set[str]:
    """All that --columns could name, were these chosen."""
    if all(map(_is_vector, datasets.values())):
        datasets = datasets | vectors_beside(file, datasets)
    titles = (item.dtype.names or column_titles(name, item) for name, item in datasets.items())
    return {title.casefold() for some in titles for title in some}


def _offer(candidates: list[Datasets]) -> str:
    offers = [f"{listed(list(found), 12, 200)} {next(iter(found.values())).shape}" for found in candidates]
    more = f"; and {len(offers) - 100:,} more" if len(offers) > 100 else ""
    return "; ".join(offers[:100]) + more or "no table of numbers"
