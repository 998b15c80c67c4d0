"""CHAMELEON: a neighbour graph, cut into sub-clusters, which are merged again."""

from hpcclust.algorithms.chameleon.driver import chameleon
from hpcclust.algorithms.chameleon.types import ChameleonParams, ChameleonResult

__all__ = ["ChameleonParams", "ChameleonResult", "chameleon"]
