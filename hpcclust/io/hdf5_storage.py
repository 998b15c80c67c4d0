"""Where an HDF5 file's values really lie, and whether they are all there."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import h5py

from hpcclust.errors import InputError
from hpcclust.io.hdf5_file import is_hdf5, open_hdf5
from hpcclust.io.messages import listed


def check_readable(path: Path, name: str, dataset: h5py.Dataset) -> None:
    storage = dataset.id.get_create_plist()
    for code, _, _, title in map(storage.get_filter, range(storage.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{path}: {name} is compressed with the filter {code} ({listed([os.fsdecode(title)])}), "
                "which this HDF5 library lacks. Set HDF5_PLUGIN_PATH to a folder that has it, such as the "
                "PLUGIN_PATH of the package hdf5plugin"
            )
    if absent := _absent_source(dataset):
        raise InputError(f"{path}: {name} takes values from {absent}, which is not there")
    if not is_written(dataset):
        raise InputError(f"{path}: {name} claims the shape {dataset.shape}, but is not all written")


def is_written(dataset: h5py.Dataset) -> bool:
    """HDF5 makes up zeros for what a writer never wrote, unless it was given another fill value."""
    if dataset.external or not dataset.size or (dataset.dtype.kind in "iuf" and dataset.fillvalue != 0):
        return True
    if dataset.is_virtual:
        if None in dataset.maxshape:
            return True
        n_mapped = sum(source.vspace.get_select_npoints() for source in dataset.virtual_sources())
        return n_mapped >= dataset.size and not _absent_source(dataset)
    if not dataset.chunks:
        return dataset.id.get_storage_size() > 0
    counts = (-(-size // chunk) for size, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return dataset.id.get_num_chunks() >= math.prod(counts)


def is_linked_from(target: Path, source: Path) -> bool:
    """Whether a file takes data from an existing one, through external links or virtual datasets."""
    return is_hdf5(target) and any(part.exists() and target.samefile(part) for part in _linked_files(source))


def _linked_files(path: Path) -> set[Path]:
    found, waiting = set(), [path.resolve()]
    while waiting:
        if (holder := waiting.pop()) not in found:
            found.add(holder)
            if holder.is_file() and is_hdf5(holder):
                waiting += [
                    place.resolve() for name in _named_files(holder) for place in _places(holder, name)
                ]
    return found


def _named_files(path: Path) -> set[str]:
    with open_hdf5(path) as file:
        links: dict[str, object] = {}
        file.visititems_links(links.__setitem__)
        names = {link.filename for link in links.values() if isinstance(link, h5py.ExternalLink)}
        for item in (file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)):
            if isinstance(item, h5py.Dataset) and item.is_virtual:
                names |= {source.file_name for source in item.virtual_sources()}
    return names


def _absent_source(dataset: h5py.Dataset) -> str | None:
    """A part of a virtual dataset that HDF5 would make up. One that can grow has no fixed parts."""
    if not dataset.is_virtual or None in dataset.maxshape:
        return None
    holder = Path(dataset.file.filename)
    for name, inner in sorted({(source.file_name, source.dset_name) for source in dataset.virtual_sources()}):
        place = holder if name == "." else next(_places(holder, name.replace("%%", "%")), None)
        if place is None:
            return name
        with open_hdf5(place) as file:
            if file.get(inner) is None:
                return f"{inner} in {place}"
    return None


def _places(holder: Path, name: str) -> Iterator[Path]:
    """The existing files that HDF5 may mean by a name in the file `holder`."""
    prefixes = os.pathsep.join(os.environ.get(f"HDF5_{kind}_PREFIX", "") for kind in ("VDS", "EXT"))
    folders = [*filter(None, prefixes.replace("${ORIGIN}", f"{holder.parent}/").split(os.pathsep))]
    short = Path(name).name if Path(name).is_absolute() else name
    places = [Path(name)] if Path(name).is_absolute() else []
    places += [
        Path(folder) / short for folder in (*folders, str(holder.parent), ".", str(holder.resolve().parent))
    ]
    return (place for place in places if place.is_file())
