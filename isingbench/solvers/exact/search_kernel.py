"""Kernel: depth-first search over the last spins of a small graph."""

from isingbench.arrays import Array, Spins
from isingbench.jit import kernel


@kernel()
def search_suffix(
    matrix: Array,
    minima: Array,
    first: int,
    depth: int,
    fields: Array,
    energies: Array,
    tries: Array,
    spins: Spins,
    best: Spins,
    quota: int,
) -> tuple[int, int]:
    """Lower `minima[first]` and `best` to the optimum of the spins from `first` on.

    `minima` holds the optima of the shorter suffixes. `fields`, `energies`, `tries` and `spins`
    are the stack, with a row for each depth. Returns the depth to resume from, which is below
    `first` once it is done, and what is left of the `quota` of visits.
    """
    while depth >= first and quota:
        if tries[depth] == (1 if depth == first else 2):  # the mirror image is as good
            tries[depth] = 0
            depth -= 1
            continue
        quota -= 1
        spin = -spins[depth] if tries[depth] else (-1 if fields[depth, depth] > 0 else 1)
        spins[depth] = spin
        tries[depth] += 1
        energy, gain = energies[depth] + spin * fields[depth, depth], 0
        old, new = fields[depth, depth + 1 :], fields[depth + 1, depth + 1 :]
        row = matrix[depth, depth + 1 :]
        for later in range(len(row)):
            field = old[later] + spin * row[later]
            new[later] = field
            gain += abs(field)
        if energy - gain + minima[depth + 1] < minima[first]:
            if depth + 1 == len(spins):
                minima[first] = energy
                for node in range(first, len(spins)):
                    best[node] = spins[node]
            else:
                depth += 1
                energies[depth] = energy
    return depth, quota
