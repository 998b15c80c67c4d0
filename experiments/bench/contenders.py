"""One timed run of one program, in a process of its own: JOB NAME FOLDER THREADS PARAMS.

It reads `points.npy` from the folder, saves `NAME.npy` there and prints the seconds. The peers' own
environment runs this file too, so each contender imports what it needs.
"""

import json
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

WARM_UP_ROWS = 3000
SHORT_SECONDS = 1.5
ITERATIONS = 30


def hpcclust_lloyd(points, threads, k, centers, comm):
    from hpcclust import HCM

    model = HCM(k, init=centers, n_init=1, max_iter=ITERATIONS, tol=0, n_jobs=threads)
    return model.fit(points, comm=comm).labels_


def hpcclust_fit(points, threads, k, comm):
    from hpcclust import HCM

    return HCM(k, random_state=0, n_jobs=threads).fit(points, comm=comm).labels_


def hpcclust_dbscan(points, threads, eps, min_samples, comm):
    from hpcclust import DBSCAN

    return DBSCAN(eps, min_samples=min_samples, n_jobs=threads).fit(points, comm=comm).labels_


def hpcclust_neighbors(points, threads, k, comm):
    from hpcclust import nearest_neighbors

    return nearest_neighbors(points, k, n_jobs=threads, comm=comm)[0][:, -1]


def hpcclust_chameleon(points, threads, k, comm):
    from hpcclust import Chameleon

    return Chameleon(k, random_state=0, n_jobs=threads).fit(points, comm=comm).labels_


def sklearn_lloyd(package, algorithm, points, threads, k, centers):
    kmeans = import_module(f"{package}.cluster").KMeans
    return (
        kmeans(k, init=centers, n_init=1, max_iter=ITERATIONS, tol=0, algorithm=algorithm).fit(points).labels_
    )


def faiss_lloyd(points, threads, k, centers):
    import faiss

    points = points.astype(np.float32, copy=False)
    model = faiss.Kmeans(points.shape[1], k, niter=ITERATIONS, max_points_per_centroid=1 << 22)
    model.train(points, init_centroids=centers.astype(np.float32))
    return model.assign(points)[1]


def sklearn_fit(points, threads, k):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=0).fit(points).labels_


def sklearn_dbscan(package, points, threads, eps, min_samples):
    dbscan = import_module(f"{package}.cluster").DBSCAN
    return dbscan(eps, min_samples=min_samples, n_jobs=threads).fit(points).labels_


def wang_dbscan(points, threads, eps, min_samples):
    from dbscan import DBSCAN

    return DBSCAN(points, eps=eps, min_samples=min_samples)[0]


def scipy_neighbors(points, threads, k):
    from scipy.spatial import cKDTree

    return cKDTree(points).query(points, k + 1, workers=threads)[0][:, -1]


def pykdtree_neighbors(points, threads, k):
    from pykdtree.kdtree import KDTree

    return KDTree(points).query(points, k + 1)[0][:, -1]


def faiss_neighbors(points, threads, k):
    import faiss

    points = points.astype(np.float32, copy=False)
    return np.sqrt(np.maximum(faiss.knn(points, points, k + 1)[0][:, -1], 0))


def chameleon_cluster(points, threads, k):
    from pychameleon import Chameleon

    return Chameleon(n_clusters=k).fit_predict(points)


def genie(points, threads, k):
    from genieclust import Genie

    return Genie(n_clusters=k).fit_predict(points)


CONTENDERS = {
    "hcm": {
        "hpcclust": hpcclust_lloyd,
        "scikit-learn": partial(sklearn_lloyd, "sklearn", "lloyd"),
        "intelex": partial(sklearn_lloyd, "sklearnex", "lloyd"),
        "faiss": faiss_lloyd,
        "scikit-learn elkan": partial(sklearn_lloyd, "sklearn", "elkan"),
    },
    "hcm-fit": {"hpcclust": hpcclust_fit, "scikit-learn": sklearn_fit},
    "dbscan": {
        "hpcclust": hpcclust_dbscan,
        "dbscan": wang_dbscan,
        "scikit-learn": partial(sklearn_dbscan, "sklearn"),
        "intelex": partial(sklearn_dbscan, "sklearnex"),
    },
    "neighbors": {
        "hpcclust": hpcclust_neighbors,
        "pykdtree": pykdtree_neighbors,
        "SciPy": scipy_neighbors,
        "faiss": faiss_neighbors,
    },
    "chameleon": {"hpcclust": hpcclust_chameleon, "chameleon-cluster": chameleon_cluster},
    "chameleon-search": {
        "hpcclust": hpcclust_chameleon,
        "SciPy, 20 neighbours": lambda points, threads, k: scipy_neighbors(points, threads, 19),
    },
    "shapes": {"hpcclust": hpcclust_chameleon, "Genie": genie},
}


def timed(run, points, comm):
    if comm is not None:
        comm.Barrier()
    start = time.perf_counter()
    answer = run(points)
    seconds = time.perf_counter() - start
    return seconds if comm is None else max(comm.allgather(seconds)), answer


def main(job, name, folder, threads, params):
    points, options, comm = np.load(Path(folder, "points.npy")), json.loads(params), None
    if job == "hcm":
        # Equal rows as centres would leave a cluster empty, which each program mends in its own way.
        random = np.random.default_rng(0)
        options["centers"] = random.permutation(np.unique(random.choice(points, 9999), axis=0))[
            : options["k"]
        ]
    if name == "hpcclust":
        from mpi4py.MPI import COMM_WORLD

        options["comm"] = comm = COMM_WORLD if COMM_WORLD.size > 1 else None
        points = np.array_split(points, COMM_WORLD.size)[COMM_WORLD.rank].copy()
    run = partial(CONTENDERS[job][name], threads=int(threads), **options)
    run(points[:WARM_UP_ROWS])
    if comm is None:
        print("started", flush=True)
    seconds, answer = timed(run, points, comm)
    if seconds < SHORT_SECONDS:  # Touching fresh memory can be much of a short run.
        seconds = min(seconds, timed(run, points, comm)[0])
    if comm is not None:
        answer = np.concatenate(comm.allgather(answer))
    if comm is None or comm.rank == 0:
        np.save(Path(folder, f"{name}.npy"), answer)
        print(seconds, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
