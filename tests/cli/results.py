"""A small table and a result of each kind for it, for the commands that work on a result."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_blobs

from tests.cli.in_process import run

CENTERS = [[0, 0, 0], [9, 0, 5], [0, 9, 5]]
POINTS, TRUTH = make_blobs(300, centers=CENTERS, random_state=0)
READ = "table.csv --drop-missing --columns x,y,z"
RESULTS = {
    "hcm": f"hcm {READ} -k 3 --standardize --weights mass --tol 0",
    "dbscan": f"dbscan {READ} --eps 0.25 --standardize --weights mass",
    "periodic": f"dbscan {READ} --eps 1.6 --period 20 --metric manhattan",
    "cosine": f"dbscan {READ} --eps 0.002 --metric cosine",
    "haversine": "dbscan table.csv --drop-missing --columns x,y --eps 70 --metric haversine",
    "matrix": "dbscan condensed.npy --eps 1 --metric precomputed",
    "chameleon": f"chameleon {READ} -k 3",
    "chameleon-matrix": "chameleon square.npy -k 3 --metric precomputed",
}


def write_results(folder):
    table = pd.DataFrame(POINTS, columns=["x", "y", "z"])
    table = table.assign(mass=np.arange(300) % 2 + 1, kind=np.array(["ash", "elm", "oak"])[TRUTH])
    table.loc[[5, 299], "y"] = np.nan
    table.to_csv(folder / "table.csv", index=False)
    table[["kind", "z", "y", "x"]].rename(columns=str.upper).to_csv(folder / "reordered.csv", index=False)
    np.save(folder / "condensed.npy", pdist(POINTS))
    np.save(folder / "square.npy", cdist(POINTS, POINTS))
    for name, command in RESULTS.items():
        algorithm, source, *options = command.split()
        run(algorithm, folder / source, *options, "-o", folder / f"{name}.h5")
