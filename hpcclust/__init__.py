"""Exact HCM (k-means), DBSCAN and CHAMELEON, with the same answer at any number of ranks and threads."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"
__all__ = ["DBSCAN", "HCM", "Chameleon", "InputError", "KMeans", "Result", "load_result", "nearest_neighbors"]

if TYPE_CHECKING:
    from hpcclust.errors import InputError
    from hpcclust.estimators.chameleon import Chameleon
    from hpcclust.estimators.dbscan import DBSCAN
    from hpcclust.estimators.hcm import HCM, KMeans
    from hpcclust.estimators.neighbors import nearest_neighbors
    from hpcclust.io.result import Result, load_result
else:
    # Every command imports this file on every rank, so a name's module loads when the name is used.
    _MODULES = {
        "Chameleon": "estimators.chameleon",
        "DBSCAN": "estimators.dbscan",
        "HCM": "estimators.hcm",
        "InputError": "errors",
        "KMeans": "estimators.hcm",
        "Result": "io.result",
        "load_result": "io.result",
        "nearest_neighbors": "estimators.neighbors",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__():
        return [*globals(), *__all__]
