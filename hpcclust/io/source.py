"""What was read: the record that a result keeps, and the lines of a summary. Imports nothing heavy."""

from dataclasses import dataclass

from hpcclust.io.messages import counted, listed, listed_files
from hpcclust.io.spec import InputSpec


@dataclass(frozen=True)
class Source:
    """It is the same on every rank."""

    spec: InputSpec
    columns: list[str]
    named: bool
    """Whether `columns` are names from the file, and not positions."""
    left_out: dict[str, str]
    """The reason for each column that was not used."""
    n_rows: int
    """Dropped rows included."""
    n_dropped: int
    checksum: str


def describe_input(source: Source) -> str:
    """The lines of a summary that say what was read and what was left out."""
    files = listed_files(source.spec.paths, 3)
    if source.spec.matrix:
        return f"Read the distances between {counted(source.n_rows, 'point')} from {files}"
    lines = [
        f"Read {counted(source.n_rows, 'row')} from {files}",
        f"Used {counted(len(source.columns), 'column')}: {listed(source.columns, 20)}",
    ]
    if source.spec.weights is not None:
        lines.append(f"Took the weights from {source.spec.weights}")
    for reason in dict.fromkeys(source.left_out.values()):
        names = [name for name, why in source.left_out.items() if why == reason]
        lines.append(f"Left out {counted(len(names), 'column')} ({reason}): {listed(names, 20)}")
    if source.n_dropped:
        lines.append(f"Left out {counted(source.n_dropped, 'row')} with a missing value, labelled -2")
    return "\n".join(lines)
