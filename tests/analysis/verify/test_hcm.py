import numpy as np
import pytest

from hpcclust.analysis.verify.hcm import verify_hcm
from hpcclust.parallel.team import Team
from tests.ranks import block


def check_hcm(comm, points, labels, centers, objective, weights):
    with Team(comm) as team:
        points, labels, weights = (block(comm, rows) for rows in (points, labels, weights))
        findings = verify_hcm(team, points, labels, centers, objective, True, weights)
        return [finding.n_faults for finding in findings.checked]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_hcm_wrong_labels_ties_centres_and_objectives_fail(on_ranks, offset):
    points = np.array([[-3.0, 0], [0, 0], [0.5, 0], [1.5, 0], [0, 40], [0, 44]]) + offset
    centers, weights = np.array([[-1.0, 0], [1, 0], [0, 43]]) + offset, np.array([1.0, 2, 1, 1, 1, 3])

    def check(labels, centers=centers, factor=1):
        objective = weights @ np.square(points - centers[labels]).sum(axis=1) * factor
        return on_ranks(2, check_hcm, points, np.array(labels), centers, objective, weights)[0]

    right = [0, 0, 1, 1, 2, 2]
    assert check(right) == [0, 0, 0]
    assert check(right, factor=1 + 1e-7) == [0, 1, 0]
    assert check([0, 1, 1, 1, 2, 2]) == [1, 0, 2]
    assert check([0, 0, 0, 2, 2, 2])[0] == 2
    assert check(right, np.add(centers, [[0, 0], [0, 0], [1e-5, 0]])) == [0, 0, 1]
