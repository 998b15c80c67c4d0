"""Opening an HDF5 file so that whatever goes wrong with it names the file."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import h5py
import numpy as np

from hpcclust.io.crashes import watch
from hpcclust.io.messages import reading
from hpcclust.io.output import check_version

_LIBRARY_ERRORS = (KeyError, RuntimeError, TypeError, ValueError, OverflowError)
"""What h5py raises, besides OSError, on a damaged file."""
_LAYOUT_SECONDS = 10
"""The processor time after which a call that looks at a file's layout is taken to be in a loop."""
_VALUES_SECONDS = 600
"""The same for a call that may decompress a chunk of several GB."""


def is_hdf5(path: Path) -> bool:
    """Of a plain file that exists."""
    with reading(path):
        return bool(h5py.is_hdf5(path))


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open a file, without locks, to read its layout and small arrays."""
    with _guarded(path, _LAYOUT_SECONDS), h5py.File(path, "r", locking=False) as file:
        version = file.attrs.get("format_version")
        if isinstance(version, np.integer) and {"algorithm", "generator"} & set(file.attrs):
            check_version(path, int(version))
        yield file


@contextmanager
def open_dataset(path: Path, name: str) -> Iterator[h5py.Dataset]:
    """Open a dataset, which `open_hdf5` has shown to be there, to read its values."""
    with reading_values(path), h5py.File(path, "r", locking=False) as file:
        yield file[name]


def reading_values(path: Path) -> AbstractContextManager[None]:
    return _guarded(path, _VALUES_SECONDS)


@contextmanager
def _guarded(path: Path, patience: float) -> Iterator[None]:
    with watch.reading(path, patience), reading(path, *_LIBRARY_ERRORS):
        yield
