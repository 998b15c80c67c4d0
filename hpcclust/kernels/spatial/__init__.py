"""The kd-tree, the distances and the searches that DBSCAN and the neighbour graph share."""
