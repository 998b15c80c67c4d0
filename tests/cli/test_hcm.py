import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest

from tests.algorithms.test_hcm import blobs, plain_lloyd
from tests.ranks import hpcclust


def stored(path):
    with h5py.File(path) as file:
        arrays = {name: file[name][:] for name in ("labels", "centers", "history")}
        return {**arrays, **{name: file.attrs[name] for name in ("objective", "n_iter", "stop_reason")}}


def test_centres_come_and_go_in_the_inputs_units_and_match_by_name(tmp_path):
    points = blobs(2000, 2, 4) * [1000, 0.01] + [5, -7]
    np.savetxt(tmp_path / "points.csv", points, delimiter=",", header="x,y", comments="")
    np.savetxt(tmp_path / "first.csv", points[:4, ::-1], delimiter=",", header="y,x", comments="")
    options = "points.csv", "--standardize", "--tol", 0, "--init"
    done = hpcclust("hcm", *options, "first.csv", "-o", "r.h5", n_ranks=2, cwd=tmp_path)
    assert "no label changed" in done.stdout, done.stderr

    mean, deviation = points.mean(axis=0), points.std(axis=0)
    standard = (points - mean) / deviation
    labels, centers, history = plain_lloyd(standard, standard[:4], 300)
    result = stored(tmp_path / "r.h5")
    np.testing.assert_array_equal(result["labels"], labels)
    np.testing.assert_allclose(result["centers"], centers * deviation + mean)
    np.testing.assert_allclose(result["history"], history)
    assert (result["n_iter"], result["stop_reason"]) == (len(history) - 1, "converged")

    assert hpcclust("kmeans", *options, "r.h5", "-o", "again.h5", cwd=tmp_path).returncode == 0
    assert stored(tmp_path / "again.h5")["n_iter"] == 1
    refused = hpcclust("hcm", *options, "first.csv", "--columns", "x", "-k", 3, "-o", "bad.h5", cwd=tmp_path)
    assert (refused.returncode, "each of 3 clusters" in refused.stderr) == (2, True)


@pytest.fixture(scope="module")
def long_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    np.save(folder / "points.npy", np.random.default_rng(0).random((60_000, 6), np.float32))
    job = "hcm", folder / "points.npy", "-k", 40, "--n-init", 6, "--tol", 0, "--threads", 1
    assert hpcclust(*job, "-o", folder / "whole.h5").returncode == 0
    return job, stored(folder / "whole.h5")


def test_signals_and_a_kill_leave_a_checkpoint_that_resumes_to_the_same_bits(long_job, tmp_path):
    job, whole = long_job
    checkpoint, output = tmp_path / "saved.h5", tmp_path / "r.h5"
    job = *job, "--checkpoint", checkpoint, "-o", output
    for number, status in ((signal.SIGUSR1, 75), (signal.SIGKILL, -signal.SIGKILL), (signal.SIGTERM, 75)):
        before = checkpoint.stat().st_mtime_ns if checkpoint.exists() else 0
        command = [sys.executable, "-m", "hpcclust", *map(str, job), "--checkpoint-every", "1e-6"]
        with subprocess.Popen(command) as process:
            while process.poll() is None and (
                not checkpoint.exists() or checkpoint.stat().st_mtime_ns == before
            ):
                time.sleep(0.01)
            process.send_signal(number)
            assert process.wait(60) == status
        assert not output.exists()

    other = hpcclust(*job, "--columns", "5,4,3,2,1,0")
    assert (other.returncode, "checkpoint for other data" in other.stderr) == (2, True)
    assert "Resuming from" in hpcclust(*job, n_ranks=2).stdout
    np.testing.assert_equal(stored(output), whole)


def test_more_clusters_than_distinct_rows_is_refused(tmp_path):
    np.save(tmp_path / "points.npy", np.repeat(np.eye(3), 10, axis=0))
    done = hpcclust("hcm", "points.npy", "-k", 4, "-o", "r.h5", cwd=tmp_path)
    assert (done.returncode, "4 clusters of 3 distinct rows" in done.stderr) == (2, True)
    assert not (tmp_path / "r.h5").exists()
