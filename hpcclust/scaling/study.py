"""A study's TOML file, and the runs that it asks for."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hpcclust.errors import InputError
from hpcclust.scaling.starter import Layout

NAME = re.compile(r"[^\W_][\w.-]{0,99}")
"""Of a study. It becomes part of file names and a cell of a spreadsheet."""

_ALGORITHMS = ("hcm", "kmeans", "dbscan", "chameleon")


class Case(NamedTuple):
    """One size on one layout. With neither `strong` nor `weak` it is run once, for its counts alone."""

    points: int
    layout: Layout
    strong: bool = False
    weak: bool = False


@dataclass(frozen=True)
class Profile:
    ranks: tuple[int, ...] = (1,)
    threads: tuple[int, ...] = ()
    points: tuple[int, ...] = ()
    points_per_core: tuple[int, ...] = ()
    counted_ranks: tuple[int, ...] = ()
    counted_points_per_rank: tuple[int, ...] = ()
    repeats: int = 3
    timeout_seconds: int = 600

    def cases(self, cores: float) -> list[Case]:
        """In order of size. Only counted cases may need more than `cores`."""
        layouts = [Layout(ranks, 1) for ranks in self.ranks] + [Layout(1, count) for count in self.threads]
        layouts = [layout for layout in layouts if layout.cores <= cores]
        strong = {(points, layout) for points in self.points for layout in layouts}
        weak = {(share * layout.cores, layout) for share in self.points_per_core for layout in layouts}
        shares = self.counted_points_per_rank
        counted = {(share * ranks, Layout(ranks, 1)) for share in shares for ranks in self.counted_ranks}
        return [Case(*key, key in strong, key in weak) for key in sorted(strong | weak | counted)]


@dataclass(frozen=True)
class Study:
    name: str
    command: tuple[str, ...]
    """The clustering command and its options, without input, output or threads."""
    generate: tuple[str, ...]
    """The arguments of `hpcclust generate`, without size or output."""
    input_command: tuple[str, ...]
    """Stands for `command` when the study is given a file."""
    profile: Profile


def cut_to_file(cases: list[Case], n_rows: int) -> list[Case]:
    """The sizes that a file has rows for, and the whole file on the layouts of strong scaling."""
    kept = {(case.points, case.layout): case for case in cases if case.points <= n_rows}
    for layout in (case.layout for case in cases if case.strong):
        kept[n_rows, layout] = kept.get((n_rows, layout), Case(n_rows, layout))._replace(strong=True)
    return sorted(kept.values())


def load_study(path: Path, profile: str) -> Study:
    try:
        return _parse(path.stem, tomllib.loads(path.read_text(encoding="utf-8-sig")), profile)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(name: str, table: dict[str, Any], profile: str) -> Study:
    if not NAME.fullmatch(name):
        raise InputError("the file names the study, so it may hold only letters, digits, '-', '_' and '.'")
    _refuse_unknown(table, ["command", "generate", "input_command", "profiles"])
    table.setdefault("input_command", table.get("command"))
    command, generate, input_command = (
        _words(table, key) for key in ("command", "generate", "input_command")
    )
    if not {command[0], input_command[0]} <= set(_ALGORITHMS):
        raise InputError("a command must start with hcm, dbscan or chameleon")
    profiles = table["profiles"] if isinstance(table.get("profiles"), dict) else {}
    if not isinstance(profiles.get(profile), dict):
        raise InputError(
            f"there is no [profiles.{profile}]; --profile may be: {', '.join(profiles) or 'none'}"
        )
    return Study(name, command, generate, input_command, _profile(profiles[profile]))


def _words(table: dict[str, Any], key: str) -> tuple[str, ...]:
    words = table.get(key)
    if not isinstance(words, list) or not words or any(type(word) not in (str, int, float) for word in words):
        raise InputError(
            f'{key} must be a list of words, such as ["hcm", "-k", "16"] or ["blobs", "-d", "2"]'
        )
    return tuple(map(str, words))


def _profile(table: dict[str, Any]) -> Profile:
    defaults = vars(Profile())
    _refuse_unknown(table, list(defaults))
    settings: dict[str, Any] = {}
    for key, value in table.items():
        wants_list = isinstance(defaults[key], tuple)
        numbers = value if isinstance(value, list) else [value]
        if isinstance(value, list) != wants_list or any(
            type(item) is not int or item < 1 for item in numbers
        ):
            wanted = "a list of whole numbers" if wants_list else "a whole number"
            raise InputError(f"{key} must be {wanted} above 0, not {value!r}")
        settings[key] = tuple(value) if wants_list else value
    return Profile(**settings)


def _refuse_unknown(table: dict[str, Any], known: list[str]) -> None:
    if unknown := [key for key in table if key not in known]:
        raise InputError(f"{unknown[0]!r} is not a setting; those here are {', '.join(known)}")
