"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996), distributed as PDBSCAN."""

from hpcclust.algorithms.dbscan.definition import DbscanParams, DbscanResult
from hpcclust.algorithms.dbscan.driver import dbscan

__all__ = ["DbscanParams", "DbscanResult", "dbscan"]
