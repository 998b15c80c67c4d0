"""Telling a file's format. To add one, subclass `Table` and return it here."""

from pathlib import Path

from hpcclust.errors import InputError
from hpcclust.io.binary import binary_table, inspect_bin, inspect_npy
from hpcclust.io.hdf5 import inspect_hdf5
from hpcclust.io.hdf5_file import is_hdf5
from hpcclust.io.messages import reading
from hpcclust.io.spec import InputSpec
from hpcclust.io.table import Table

_SIGNATURES = {b"\x89HDF": "hdf5", b"\x93NUMPY": "npy", b"PAR1\x15": "parquet", b"\x1f\x8b": "gzip"}
_SUFFIXES = {".h5": "hdf5", ".hdf5": "hdf5", ".npy": "npy", ".parquet": "parquet", ".bin": "bin"}
_FOREIGN = {
    b"CDF\x01": "a netCDF-3 file; convert it with nccopy -k nc4",
    b"CDF\x02": "a netCDF-3 file; convert it with nccopy -k nc4",
    b"CDF\x05": "a netCDF-3 file; convert it with nccopy -k nc4",
    b"PK\x03\x04": "a zip archive, such as .xlsx or .npz; unpack it, or save it as CSV or .npy",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"ARROW1": "an Arrow or Feather file; save it as Parquet",
    b"BZh9": "compressed with bzip2; unpack it",
    b"\xfd7zXZ": "compressed with xz; unpack it",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it",
    b"\x80\x04\x95": "a pickle, which is never loaded; save the points with numpy.save",
    b"\x80\x05\x95": "a pickle, which is never loaded; save the points with numpy.save",
}


def file_format(path: Path) -> str:
    """By the first bytes, and else by the name."""
    with reading(path):
        if path.exists() and not path.is_file():
            kind = (
                "a folder; name the files in it" if path.is_dir() else "a pipe or device; save it as a file"
            )
            raise InputError(f"{path} is {kind}")
        with path.open("rb") as file:
            start = file.read(8)
    if not start:
        raise InputError(f"{path} is empty")
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature) and not (name == "gzip" and path.suffix == ".bin"):
            return name
    for signature, description in _FOREIGN.items():
        if start.startswith(signature) and path.suffix != ".bin":
            raise InputError(f"{path} is {description}")
    # An HDF5 file, such as MATLAB's, may start with a block of the user's own.
    return "hdf5" if is_hdf5(path) else _SUFFIXES.get(path.suffix.lower(), "text")


def inspect_table(path: Path, spec: InputSpec) -> Table:
    """Read no more of a file than it takes to know its columns. Not collective."""
    match file_format(path):
        case "hdf5":
            return inspect_hdf5(path, spec)
        case "npy":
            return binary_table(inspect_npy(path))
        case "bin":
            return binary_table(inspect_bin(path))
        case "parquet":  # PyArrow is imported only for the files that need it.
            from hpcclust.io.parquet import inspect_parquet

            return inspect_parquet(path)
        case text_format:
            from hpcclust.io.text import inspect_text

            return inspect_text(path, spec, gzipped=text_format == "gzip")
