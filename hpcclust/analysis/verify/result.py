"""A stored result against its input and its algorithm's definition."""

from dataclasses import replace

import numpy as np

from hpcclust.algorithms.checks import tiles
from hpcclust.analysis.geometry import Geometry
from hpcclust.analysis.sampling import count_labels
from hpcclust.analysis.verify.chameleon import verify_chameleon
from hpcclust.analysis.verify.dbscan import verify_dbscan
from hpcclust.analysis.verify.findings import Finding, Findings
from hpcclust.analysis.verify.hcm import verify_hcm
from hpcclust.arrays import Array, Floats, Ints, Points
from hpcclust.io.block import Block
from hpcclust.io.result import DROPPED, Result
from hpcclust.parallel.team import Team

_EARTH_RADIUS_KM = 6371.0088
_ROUNDING = 1e-9
_PER_ROW = ("labels", "core", "subclusters")


def verify_result(team: Team, result: Result, block: Block) -> Findings:
    """`block` is this rank's part of the input, and is used up. Collective."""
    findings, parameters = Findings(), result.parameters
    with team.agreement():
        stored = {
            name: result.read(name, block.rows if name in _PER_ROW else None)
            for name in result.datasets
            if not name.startswith(("timings/", "costs/"))
        }
    _check_labels(team, findings, result, block, stored["labels"])
    if not findings.hold:
        findings.unchecked.append("all else, until the labels are in range")
        return findings
    if parameters["standardize"]:
        _standardize(block.points, stored["scaling/mean"], stored["scaling/deviation"])
        if "predicted_by" not in parameters:
            _check_scaling(team, findings, block.points, stored["scaling/mean"] / stored["scaling/deviation"])
    stored |= {name: block.keep(stored[name]) for name in _PER_ROW if name in stored}
    verify = {"hcm": _hcm, "dbscan": _dbscan, "chameleon": _chameleon}[result.algorithm]
    found = verify(team, result, block, stored)
    findings.checked += [_in_input_rows(team, block, finding) for finding in found.checked]
    findings.unchecked += found.unchecked
    return findings


def _hcm(team: Team, result: Result, block: Block, stored: dict[str, Array]) -> Findings:
    centers = stored.get("scaling/centers", stored["centers"])
    shape = (result.n_clusters, block.points.shape[1])
    if not all(some.shape == shape and np.isfinite(some).all() for some in (centers, stored["centers"])):
        return Findings(
            [Finding("there is a finite centre for each cluster", 1)], ["all else about the centres"]
        )
    objective, converged = result.attributes["objective"], result.attributes.get("stop_reason") == "converged"
    findings = verify_hcm(team, block.points, stored["labels"], centers, objective, converged, block.weights)
    if "scaling/centers" in stored:
        offsets, mean = centers * stored["scaling/deviation"], stored["scaling/mean"]
        same = np.abs(offsets + mean - stored["centers"]) <= 4 * np.spacing(np.abs(offsets) + np.abs(mean))
        findings.clusters(
            "/centers holds the centres in the input's units", np.flatnonzero(~same.all(axis=1))
        )
    return findings


def _dbscan(team: Team, result: Result, block: Block, stored: dict[str, Array]) -> Findings:
    geometry, eps = Geometry.of(result), result.parameters["eps"]
    data = block.points if block.matrix is None else block.matrix
    if geometry.name == "haversine":
        data, eps = np.radians(data, dtype=np.float64), eps / _EARTH_RADIUS_KM
    min_samples, core = result.parameters["min_samples"], stored["core"].astype(bool)
    return verify_dbscan(team, data, geometry, eps, min_samples, stored["labels"], core, block.weights)


def _chameleon(team: Team, result: Result, block: Block, stored: dict[str, Array]) -> Findings:
    points = block.points if block.matrix is None else None
    return verify_chameleon(
        team, points, stored["labels"], result.n_clusters, stored["subclusters"], stored["linkage"]
    )


def _check_labels(team: Team, findings: Findings, result: Result, block: Block, labels: Ints) -> None:
    n_clusters = result.n_clusters
    lowest, or_noise = (-1, " or -1") if result.algorithm == "dbscan" else (0, "")
    kept = block.expand(np.ones(len(block.points), bool), False)
    wrong = np.where(kept, (labels < lowest) | (labels >= n_clusters), labels != DROPPED)
    claim = f"each row has one of the {n_clusters:,} clusters{or_noise}, or -2 if it misses a value"
    findings.rows(team, claim, block.rows.start + np.flatnonzero(wrong))
    if (asked := result.parameters.get("n_clusters")) is not None:
        findings.fact(f"there are {asked:,} clusters, as was asked", asked == n_clusters)
    # HCM can stop just as a centre has lost its points.
    if findings.hold and (result.algorithm != "hcm" or result.attributes.get("stop_reason") == "converged"):
        sizes = count_labels(team, labels, n_clusters)[:n_clusters]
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


def _in_input_rows(team: Team, block: Block, finding: Finding) -> Finding:
    """Count a finding's row among all the input's rows, not only the kept ones. Collective."""
    if finding.first is None or finding.unit != "row":
        return finding
    place = finding.first - int(team.sum_before(len(block.points)))
    rows = block.keep(np.arange(block.rows.start, block.rows.stop))
    return replace(finding, first=int(team.max(rows[place] if 0 <= place < len(rows) else 0)))
