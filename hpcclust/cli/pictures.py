"""From a stored result to what each kind of `hpcclust plot` draws."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.matrix_reading import submatrix
from hpcclust.analysis.projection import find_view, landmark_plane, principal_plane, rasterize
from hpcclust.analysis.sampling import cluster_sizes, sample_rows
from hpcclust.arrays import Floats, Ints
from hpcclust.cli import stored
from hpcclust.cli.clustering import prepare
from hpcclust.cli.figures import Drawing
from hpcclust.errors import InputError
from hpcclust.io.block import Block
from hpcclust.io.inputs import read_points
from hpcclust.io.messages import counted, listed
from hpcclust.io.reread import read_again
from hpcclust.io.result import DROPPED, Result
from hpcclust.parallel.team import Team
from hpcclust.plots.scene import MOST_DOTS, Scene

_LANDMARKS = 200
_IN_SUBTITLE = ("eps", "min_samples", "period", "standardize")


class _Plane(NamedTuple):
    points: Floats
    labels: Ints
    names: tuple[str, str]
    same_units: bool = True
    centers: Floats | None = None


def clusters(
    team: Team, result: Result, moved_to: Sequence[Path] | None, columns: Sequence[str] | None
) -> Drawing:
    """Collective."""
    if columns and result.source.spec.matrix:
        raise InputError("--columns needs an input of points, not a distance matrix")
    with team.phase("read"):
        labels = stored.read_labels(team, result)
        block = read_again(team, result, moved_to)
    with team.phase("project"):
        plane = _chosen_plane(team, result, block, labels, columns) if columns else None
        plane = plane or _default_plane(team, result, block, block.keep(labels))
        view, n_outside = find_view(team, plane.points)
        sizes, n_noise = cluster_sizes(team, plane.labels)
        notes = [_describe(result), f"{counted(n_outside, 'far point')} not shown" if n_outside else ""]
        subtitle = "; ".join(filter(None, notes))
        scene = Scene(
            _title(result), subtitle, plane.names, view, plane.same_units, sizes, n_noise, plane.centers
        )
        few = sizes.sum() + n_noise <= MOST_DOTS
        if few:
            content: Any = team.concatenate(plane.points), team.concatenate(plane.labels)
        else:
            content = rasterize(team, plane.points, plane.labels, view, scene.pixels)

    def draw() -> Any:
        from hpcclust.plots.clusters import dots_figure, raster_figure

        return dots_figure(scene, *content) if few else raster_figure(scene, *content)

    return draw


def convergence(result: Result) -> Drawing:
    if "history" not in result.datasets:
        raise InputError(f"--kind convergence needs a result of `hpcclust hcm`, which {result.path} is not")

    def draw() -> Any:
        from hpcclust.plots.convergence import convergence_figure

        facts = result.attributes
        end = f"objective {facts['objective']:.8g} after {counted(facts['n_iter'], 'update')}"
        subtitle = f"{_describe(result)}; {end} ({facts['stop_reason']})"
        return convergence_figure(result.read("history"), result.parameters["tol"], _title(result), subtitle)

    return draw


def dendrogram(team: Team, result: Result) -> Drawing:
    """Collective."""
    if "linkage" not in result.datasets:
        raise InputError(
            f"--kind dendrogram needs a result of `hpcclust chameleon`, which {result.path} is not"
        )
    labels, linkage = stored.read_labels(team, result), result.read("linkage")
    parts, labels = stored.read_share(team, result, "subclusters")[labels >= 0], labels[labels >= 0]
    part_sizes = team.sum(np.bincount(parts, minlength=len(linkage) + 1))
    part_labels = np.zeros_like(part_sizes)
    part_labels[parts] = labels
    part_labels = team.max(part_labels)

    def draw() -> Any:
        from hpcclust.plots.dendrogram import dendrogram_figure

        subtitle = f"{_describe(result)}; the largest merges of {counted(len(part_sizes), 'sub-cluster')}"
        return dendrogram_figure(linkage, part_sizes, part_labels, _title(result), subtitle)

    return draw


def _title(result: Result) -> str:
    n_points = result.source.n_rows - result.source.n_dropped
    found = f"{counted(result.n_clusters, 'cluster')} in {counted(n_points, 'point')}"
    name = stored.NAMES[result.algorithm]
    return f"{name} prediction: {found}" if stored.is_prediction(result) else f"{name}: {found}"


def _describe(result: Result) -> str:
    first, *others = result.source.spec.paths
    name = first.name if len(first.name) <= 40 else f"…{first.name[-39:]}"
    shown = _IN_SUBTITLE if result.parameters.get("metric") == "euclidean" else (*_IN_SUBTITLE, "metric")
    files = f"{name} and {len(others):,} more" if others else name
    return "; ".join(filter(None, [files, stored.describe_parameters(result, shown)]))


def _chosen_plane(team: Team, result: Result, block: Block, labels: Ints, columns: Sequence[str]) -> _Plane:
    clustered = [name.casefold() for name in block.source.columns]
    if len(columns) == 2 and all(clustered.count(name.casefold()) == 1 for name in columns):
        picks = [clustered.index(name.casefold()) for name in columns]
        return _column_plane(result, block, block.keep(labels), picks)
    other = read_points(
        team, replace(block.source.spec, columns=tuple(columns), weights=None, drop_missing=True)
    )
    if len(other.source.columns) != 2:
        raise InputError(f"--columns takes two columns, for x and y, not {listed(other.source.columns)}")
    labels = other.keep(labels)
    used = labels != DROPPED
    if not team.any(used.any()):
        raise InputError(f"none of the clustered rows has values in both of {listed(other.source.columns)}")
    return _Plane(other.points[used], labels[used], _axis_names(other, [0, 1]), same_units=False)


def _column_plane(result: Result, block: Block, labels: Ints, picks: list[int]) -> _Plane:
    points = block.points if picks == [*range(block.points.shape[1])] else block.points.take(picks, axis=1)
    centers = None if result.centers is None else result.centers[:, picks]
    return _Plane(points, labels, _axis_names(block, picks), not result.parameters["standardize"], centers)


def _axis_names(block: Block, picks: list[int]) -> tuple[str, str]:
    x, y = (f"{'' if block.source.named else 'column '}{block.source.columns[pick]}" for pick in picks)
    return x, y


def _default_plane(team: Team, result: Result, block: Block, labels: Ints) -> _Plane:
    geometry, names = Geometry.of(result), block.source.columns
    if block.matrix is not None:
        return _Plane(_scaled_matrix(team, block), labels, ("scaled axis 1", "scaled axis 2"))
    if len(names) == 1:
        rows = block.keep(np.arange(block.rows.start, block.rows.stop))
        axes = _axis_names(block, [0, 0])[0], "row"
        return _Plane(np.column_stack([block.points, rows]), labels, axes, same_units=False)
    if len(names) == 2:
        is_map = geometry.name == "haversine" or names[0].casefold() in ("lat", "latitude")
        return _column_plane(result, block, labels, [1, 0] if is_map else [0, 1])
    if len(geometry.wrapped):  # A box is best seen along one of its sides.
        return _column_plane(result, block, labels, [0, 1])
    points = geometry.unroll(prepare(team, block, geometry.name, result.scaling).data)
    project, shares = principal_plane(team, points)
    x, y = (
        f"principal component {axis + 1} ({share:.0%} of the variance)" for axis, share in enumerate(shares)
    )
    centers = project(stored.stored_centers(result)) if "centers" in result.datasets else None
    return _Plane(project(points), labels, (x, y), True, centers)


def _scaled_matrix(team: Team, block: Block) -> Floats:
    landmarks = team.concatenate(sample_rows(team, len(block.rows), _LANDMARKS) + block.rows.start)
    mine = np.arange(block.rows.start, block.rows.stop)
    return landmark_plane(
        submatrix(block.matrix, landmarks, landmarks), submatrix(block.matrix, landmarks, mine).T
    )
