"""What a user asks to have read."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class InputSpec:
    paths: tuple[Path, ...]
    dataset: str | None = None
    columns: tuple[str, ...] | None = None
    """Names in any letter case, or positions from 0. None takes every number column but row ids."""
    weights: str | None = None
    drop_missing: bool = False
    matrix: bool = False
    """The file holds distances, not points."""

    # The layout of text. What is None is settled from the file's first rows.
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    skip_lines: int = 0
    encoding: str = "utf-8"
