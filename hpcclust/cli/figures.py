"""Writing a figure from a command. Only rank 0 imports Matplotlib."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hpcclust.errors import InputError
from hpcclust.io.funnel import claim_output, on_first_rank
from hpcclust.io.output import Output
from hpcclust.parallel.team import Team

Drawing = Callable[[], Any]
"""Makes a figure. It is not collective."""


def claim_figure(team: Team, path: Path, overwrite: bool, inputs: Iterable[Path]) -> Output:
    """Collective."""
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"the name of a figure must end in .png, .svg or .pdf, not {path}")
    return claim_output(team, path, overwrite, inputs)


def write_figure(team: Team, output: Output, draw: Drawing) -> None:
    """Collective."""

    def write() -> None:
        from hpcclust.plots.figure import save_figure

        figure = draw()
        with output.open() as file:
            save_figure(figure, file, output.path.suffix[1:].lower())

    with team.phase("draw"):
        on_first_rank(team, write)
