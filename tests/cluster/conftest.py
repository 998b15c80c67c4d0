"""Checks that need root and system packages. `make cluster-check` runs them; `make test` does not."""

import pytest

from hpcclust.io.result import load_result
from tests.ranks import ROOT, hpcclust

OPEN_MPI = {
    "MPI4PY_LIBMPI": "libmpi.so.40",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}
ALGORITHMS = {
    "hcm": ["-k", "7"],
    "dbscan": ["--eps", "1.2", "--min-samples", "10"],
    "chameleon": ["-k", "7"],
}


@pytest.fixture(scope="session")
def points(tmp_path_factory):
    """Under a name that a shell would take apart."""
    path = tmp_path_factory.mktemp("data") / "my points; $(touch evaluated) *.h5"
    assert hpcclust("generate", "shapes", "-n", 20_000, "-o", path).returncode == 0
    return path


@pytest.fixture(scope="session")
def labels_alone(points):
    """Each algorithm's labels from one process without MPI."""
    labels = {}
    for name, options in ALGORITHMS.items():
        job = hpcclust(name, points, *options, "-o", points.with_name(f"{name}.h5"))
        assert job.returncode == 0, job.stderr
        labels[name] = load_result(points.with_name(f"{name}.h5")).labels
    return labels


@pytest.fixture
def open_mpi(monkeypatch):
    for name, value in OPEN_MPI.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.chdir(tmp_path)
