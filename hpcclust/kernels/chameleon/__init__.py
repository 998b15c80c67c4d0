"""CHAMELEON on one process: cells of the neighbour graph, walks over the coarse graph, merging."""
