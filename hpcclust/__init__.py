"""Exact HCM (k-means), DBSCAN and CHAMELEON, with the same answer at any number of ranks and threads."""

__version__ = "0.1.0"
