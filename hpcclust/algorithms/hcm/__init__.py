"""Hard c-means (Lloyd's k-means)."""

from hpcclust.algorithms.hcm.assignment import Assignment
from hpcclust.algorithms.hcm.driver import assign, hcm
from hpcclust.algorithms.hcm.types import HcmParams, HcmResult

__all__ = ["Assignment", "HcmParams", "HcmResult", "assign", "hcm"]
