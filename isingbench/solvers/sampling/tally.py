"""The kernel that sorts measurements by energy."""

from isingbench.arrays import Array, Floats
from isingbench.jit import kernel


@kernel()
def tally(broken: Array, values: Array, sums: Floats) -> None:
    """Add a count and `values` (quantities, records, replicas) to `sums` (energies, groups, ...).

    Replicas are dealt to the groups in turn.
    """
    groups = sums.shape[1]
    for record in range(broken.shape[0]):
        for first in range(0, broken.shape[1], groups):
            for group in range(groups):
                level = broken[record, first + group]
                sums[level, group, 0] += 1
                for quantity in range(len(values)):
                    sums[level, group, quantity + 1] += values[quantity, record, first + group]
