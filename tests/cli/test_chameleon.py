import h5py
import numpy as np
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import pdist

from tests.algorithms.chameleon.cases import blobs, same_partition
from tests.ranks import hpcclust

POINTS, TRUTH = blobs([(0, 0), (12, 0), (0, 12)], 200)


def test_says_that_it_chose_the_clusters_and_stores_the_tree(tmp_path):
    np.save(tmp_path / "points.npy", np.vstack([POINTS, [np.nan, 0]]))
    done = hpcclust("chameleon", "points.npy", "--drop-missing", "-o", "r.h5", n_ranks=2, cwd=tmp_path)
    assert "3 clusters" in done.stdout and "chosen automatically" in done.stdout, done.stderr
    with h5py.File(tmp_path / "r.h5") as file:
        labels, subclusters, linkage = (file[name][:] for name in ("labels", "subclusters", "linkage"))
    assert labels[-1] == subclusters[-1] == -2
    assert same_partition(labels[:-1], TRUTH)
    assert same_partition(fcluster(linkage, 3, "maxclust")[subclusters[:-1]], TRUTH)


def test_the_published_method_on_a_condensed_matrix(tmp_path):
    np.save(tmp_path / "distances.npy", pdist(POINTS))
    options = (
        "--metric precomputed -k 3 --graph union --merge ri-rc --alpha 1.5 --neighbors 10 --part-size 30"
    )
    done = hpcclust("chameleon", "distances.npy", *options.split(), "-o", "r.h5", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    with h5py.File(tmp_path / "r.h5") as file:
        assert same_partition(file["labels"][:], TRUTH)
        assert 15 < np.bincount(file["subclusters"]).max() <= 30


def test_an_option_of_another_rule_is_refused(tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    done = hpcclust("chameleon", "points.npy", "--min-ri", 0.3, "-o", "r.h5", cwd=tmp_path)
    assert done.returncode == 2 and "--min-ri goes with --merge thresholds" in done.stderr
    assert not (tmp_path / "r.h5").exists()
