"""DBSCAN's last step: from the sets of core points to a code for each point."""

import numpy as np

from hpcclust.arrays import Ints
from hpcclust.kernels.integers import signed, unsigned
from hpcclust.kernels.jit import inline, kernel
from hpcclust.kernels.lanes import first_bit, maximum, minimum
from hpcclust.kernels.spatial.distances import WIDTH, Space, distance
from hpcclust.kernels.spatial.linking import Cores
from hpcclust.kernels.spatial.tree import EVERY_LANE, Tree, leaf_span
from hpcclust.kernels.union_find import find

_NO_CODE = np.iinfo(np.int64).max


@kernel
def spread_codes(first: int, last: int, tree: Tree, cores: Cores, root_codes: Ints, codes: Ints) -> None:
    """Give each core point, in the caller's order, the code that stands at its set's root."""
    for leaf in range(first, last):
        (start, stop), lanes = leaf_span(tree, 2 * leaf), cores.masks[2 * leaf]
        while lanes:
            element = start + first_bit(lanes)
            members, code = signed(cores.groups[element]), root_codes[find(cores.parents, element)]
            lanes &= ~members
            while members:
                codes[tree.order[unsigned(start + first_bit(members))]] = code
                members &= members - 1
            if stop - start > WIDTH:
                for place in range(start, stop):
                    codes[tree.order[place]] = code


@inline
def _nearest_core(contacts: Ints, query: int, tree: Tree, space: Space, core_masks: Ints) -> int:
    shortest, nearest_row = np.inf, -1
    for contact in contacts:
        start, hits = tree.leaf_edges[contact >> WIDTH], contact & core_masks[2 * (contact >> WIDTH)]
        while hits:
            place = start + first_bit(hits)
            hits &= hits - 1
            length, row = (
                distance(space, tree.columns, query, tree.columns, place),
                signed(tree.order[place]),
            )
            if nearest_row < 0 or length < shortest or (length == shortest and row < nearest_row):
                shortest, nearest_row = length, row
    return nearest_row


@kernel
def attach_to_contacts(
    words: Ints, tree: Tree, space: Space, cores: Cores, root_codes: Ints, codes: Ints
) -> None:
    """Give each recorded point that is not core the code of its nearest core contact, less 1."""
    index = 0
    while index < len(words):
        query, contacts = words[index] & EVERY_LANE, words[index + 1 : index + 1 + (words[index] >> WIDTH)]
        index += 1 + len(contacts)
        lowest_code, highest_code = _NO_CODE, 0
        for contact in contacts:
            leaf = unsigned(contact >> WIDTH)
            start, hits = tree.leaf_edges[leaf], contact & cores.masks[leaf + leaf]
            while hits:
                place = unsigned(start + first_bit(hits))
                hits &= ~signed(cores.groups[place])
                code = signed(root_codes[unsigned(find(cores.parents, place))])
                lowest_code, highest_code = minimum(lowest_code, code), maximum(highest_code, code)
        if highest_code and not codes[tree.order[query]] & 1:
            if lowest_code != highest_code:  # Only between clusters do distances matter.
                highest_code = codes[_nearest_core(contacts, query, tree, space, cores.masks)]
            codes[tree.order[query]] = highest_code - 1
