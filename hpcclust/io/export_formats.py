"""Writing an `Export` as CSV, Parquet or npy, a batch at a time."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hpcclust.arrays import Array
from hpcclust.errors import InputError
from hpcclust.io.binary import write_npy
from hpcclust.io.export import Export
from hpcclust.io.output import FORMAT_VERSION

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"(?i)^ *(-+|[-+](([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|inf|nan)) *$"
"""Of the cells that start like a formula, those that a spreadsheet will not run."""
_NEEDS_QUOTES = '",;\t\r\n'


def _write_csv(file: IO[bytes], export: Export) -> None:
    """Cells are quoted only where they need it, which PyArrow's own writer cannot do."""
    file.write(",".join(_csv_cells(pa.array(export.schema.names)).to_pylist()).encode() + b"\n")
    for batch in export:
        cells = []
        for field, column in zip(export.schema, batch.columns, strict=True):
            try:
                cells.append(_csv_cells(column))
            except pa.ArrowException as error:
                raise _unwritable(field) from error
        cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n")
        file.write(_bytes_of(pc.binary_join_element_wise(*cells, ",", null_handling="replace")))


def _write_parquet(file: IO[bytes], export: Export) -> None:
    from pyarrow import parquet

    versioned = export.schema.with_metadata({"hpcclust.format_version": str(FORMAT_VERSION)})
    whole_numbers = [field.name for field in export.schema if not pa.types.is_floating(field.type)]
    with parquet.ParquetWriter(file, versioned, use_dictionary=whole_numbers) as writer:
        for batch in export:
            writer.write_batch(batch)


def _write_records(file: IO[bytes], export: Export) -> None:
    """It goes through the rows twice: first to size the text."""
    if any(max(map(ord, name), default=0) > 255 for name in export.schema.names):
        raise InputError("column names in .npy must be Latin-1; export as Parquet or CSV")
    dtype = np.dtype(list(zip(export.schema.names, _record_types(export), strict=True)))
    write_npy(file, export.n_rows, _records(export, dtype))


WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".npy": _write_records}


def _records(export: Export, dtype: np.dtype[Any]) -> Iterator[Array]:
    step = max(1, 2**24 // dtype.itemsize)
    for part in (batch[start : start + step] for batch in export for start in range(0, len(batch), step)):
        rows = np.empty(len(part), dtype)
        for name, column in zip(export.schema.names, part.columns, strict=True):
            values = column.cast(pa.string()).fill_null("") if dtype[name].kind == "U" else column
            rows[name] = values.to_numpy(zero_copy_only=False)
        yield rows


def _record_types(export: Export) -> list[Any]:
    """Floats, and integers with no gap, keep their types. All else is text as wide as its longest cell."""
    schema = export.schema
    widths = dict.fromkeys((field.name for field in schema if not pa.types.is_floating(field.type)), 1)
    whole = {field.name for field in schema if pa.types.is_integer(field.type) or field.type == pa.bool_()}
    for batch in export:
        for name in widths:
            whole -= {name} if batch[name].null_count else set()
            try:
                longest = (
                    20 if name in whole else pc.max(pc.utf8_length(batch[name].cast(pa.string()))).as_py()
                )
            except pa.ArrowException as error:
                raise _unwritable(schema.field(name)) from error
            widths[name] = max(widths[name], longest or 1)
    return [
        f"U{widths[field.name]}" if field.name in widths.keys() - whole else field.type.to_pandas_dtype()
        for field in schema
    ]


def _csv_cells(column: pa.Array) -> pa.Array:
    cells = column.cast(pa.string())
    if pa.types.is_primitive(column.type):
        return cells
    text = _bytes_of(cells).to_pybytes()
    if text.translate(None, b"0123456789+-.eE") or not _all_numbers(cells):
        # An apostrophe is how spreadsheets mark a cell as text.
        runs = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
        cells = pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)
    if not any(mark in text for mark in _NEEDS_QUOTES.encode()):
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(cells, f"[{_NEEDS_QUOTES}]"), quoted, cells)


def _all_numbers(cells: pa.Array) -> bool:
    try:
        cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _bytes_of(cells: pa.Array) -> pa.Buffer:
    """The strings, end to end."""
    _, offsets, data = cells.buffers()
    edges = np.frombuffer(offsets, np.int32)[cells.offset :]
    return (data or pa.py_buffer(b""))[edges[0] : edges[len(cells)]]


def _unwritable(field: pa.Field) -> InputError:
    return InputError(
        f"column {field.name!r} holds {field.type}, which only Parquet can take; "
        "export as Parquet, or choose columns with --columns"
    )
