"""A stored result against its input and its algorithm's definition."""

from dataclasses import replace

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.verify.chameleon import verify_chameleon
from hpcclust.analysis.verify.dbscan import verify_dbscan
from hpcclust.analysis.verify.findings import Finding, Findings
from hpcclust.analysis.verify.hcm import verify_hcm
from hpcclust.arrays import Array, Floats, Ints, Points
from hpcclust.io.inputs import Block
from hpcclust.io.result import DROPPED, Result
from hpcclust.parallel.team import Team

_EARTH_RADIUS_KM = 6371.0088
_ROUNDING = 1e-9


def verify_result(team: Team, result: Result, block: Block) -> Findings:
    """`block` is this rank's part of the input, and is used up. Collective."""
    findings, parameters = Findings(), result.parameters
    with team.agreement():
        stored = {
            name: result.read(name, block.rows if name in ("labels", "core", "subclusters") else None)
            for name in result.datasets
            if not name.startswith(("timings/", "costs/"))
        }
    _check_labels(team, findings, result, block, stored["labels"])
    if not findings.hold:
        findings.unchecked.append("all else, until the labels are in range")
        return findings
    points, labels, geometry = block.points, block.keep(stored["labels"]), Geometry.of(result)
    if parameters["standardize"]:
        _standardize(points, stored["scaling/mean"], stored["scaling/deviation"])
        if "predicted_by" not in parameters:
            _check_scaling(team, findings, points, stored["scaling/mean"] / stored["scaling/deviation"])
    if result.algorithm == "hcm":
        centers, converged = (
            stored.get("scaling/centers", stored["centers"]),
            result.attributes.get("stop_reason") == "converged",
        )
        _check_centers(findings, result, stored, points.shape[1])
        if not findings.checked[-1].n_faults:
            found = verify_hcm(
                team, points, labels, centers, result.attributes["objective"], converged, block.weights
            )
        else:
            found = Findings(unchecked=["all else, until the centres are sound"])
    elif result.algorithm == "dbscan":
        data, eps = points if block.matrix is None else block.matrix, parameters["eps"]
        if geometry.name == "haversine":
            data, eps = np.radians(points, dtype=np.float64), eps / _EARTH_RADIUS_KM
        core = block.keep(stored["core"]).astype(bool)
        found = verify_dbscan(
            team, data, geometry, eps, parameters["min_samples"], labels, core, block.weights
        )
    else:
        parts = block.keep(stored["subclusters"])
        found = verify_chameleon(
            team, points if block.matrix is None else None, labels, parts, stored["linkage"]
        )
    findings.checked += [_in_input_rows(team, block, finding) for finding in found.checked]
    findings.unchecked += found.unchecked
    return findings


def _check_labels(team: Team, findings: Findings, result: Result, block: Block, labels: Ints) -> None:
    n_clusters, has_noise = result.n_clusters, result.algorithm == "dbscan"
    kept = block.expand(np.ones(len(block.points), bool), False)
    wrong = np.where(kept, (labels < -has_noise) | (labels >= n_clusters), labels != DROPPED)
    claim = (
        f"each row has one of the {n_clusters:,} clusters{' or -1' * has_noise}, or -2 if it misses a value"
    )
    findings.rows(team, claim, block.rows.start + np.flatnonzero(wrong))
    if (asked := result.parameters.get("n_clusters")) is not None:
        findings.fact(f"there are {asked:,} clusters, as was asked", asked == n_clusters)
    # HCM can stop just as a centre has lost its points.
    if findings.hold and (result.algorithm != "hcm" or result.attributes.get("stop_reason") == "converged"):
        sizes = team.sum(np.bincount(labels + np.intp(2), minlength=n_clusters + 2))[2:]
        findings.clusters("no cluster is empty", np.flatnonzero(sizes == 0))


def _standardize(points: Points, mean: Floats, deviation: Floats) -> None:
    for tile in tiles(points):
        points[tile] = (points[tile] - mean) / deviation


def _check_scaling(team: Team, findings: Findings, points: Points, offsets: Floats) -> None:
    sums = np.zeros((2, points.shape[1]))
    for tile in tiles(points):
        values = points[tile].astype(np.float64, copy=False)
        sums += np.ones(len(values)) @ values, np.einsum("ij,ij->j", values, values)
    means, variances = team.sum(sums) / team.sum(len(points))
    # Far from the origin the stored mean's last bit shows.
    allowed = _ROUNDING + 4 * np.finfo(points.dtype).eps + 4 * np.spacing(np.abs(offsets))
    holds = (np.abs(means) <= allowed) & ((variances == 0) | (np.abs(variances - 1) <= allowed))
    findings.fact("the stored scaling gives each column mean 0 and deviation 1", holds.all())


def _check_centers(findings: Findings, result: Result, stored: dict[str, Array], n_columns: int) -> None:
    centers = stored["centers"]
    sound = centers.shape == (result.n_clusters, n_columns) and np.isfinite(centers).all()
    if sound and "scaling/centers" in stored:
        offsets, mean = stored["scaling/centers"] * stored["scaling/deviation"], stored["scaling/mean"]
        sound = (np.abs(offsets + mean - centers) <= 4 * np.spacing(np.abs(offsets) + np.abs(mean))).all()
    findings.fact("/centers holds each cluster's centre in the input's units", sound)


def _in_input_rows(team: Team, block: Block, finding: Finding) -> Finding:
    """Count a finding's row among all the input's rows, not only the kept ones. Collective."""
    if finding.first is None or finding.unit != "row":
        return finding
    place = finding.first - int(team.sum_before(len(block.points)))
    rows = block.keep(np.arange(block.rows.start, block.rows.stop))
    return replace(finding, first=int(team.max(rows[place] if 0 <= place < len(rows) else 0)))
