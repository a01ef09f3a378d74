"""What the terms of each instance format mean."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.errors import InputError
from isingbench.problems.binary import QUBO, from_binary
from isingbench.problems.files.extras import ENERGY, find_extras
from isingbench.problems.files.text import line_error
from isingbench.problems.files.triples import Preamble, Triples, read_triples
from isingbench.problems.model import Objective, Problem


@dataclass(frozen=True)
class Layout:
    """How one format differs from the others."""

    header: str | None
    """The header line that it needs."""
    base: int | None
    """The first index. None is 0 where the file has an index 0, and otherwise 1."""
    binary: bool = False
    pair_weight: int = 1
    """How often an off-diagonal term counts."""


LAYOUTS = {
    "maxcut": Layout("n m", 1),
    "biqmac": Layout("n m", 1, binary=True, pair_weight=2),
    "qubo": Layout("p qubo 0 max nodes couplers", 0, binary=True),
    "ising": Layout(None, None),
    "coo-spin": Layout(None, 0),
    "coo-binary": Layout(None, 0, binary=True),
}
_VARTYPE = re.compile(r"vartype\s*[:=]\s*(spin|binary)\b", re.IGNORECASE)


def stated_format(path: Path, preamble: Preamble) -> str | None:
    """The format that a file's own header or comments make certain."""
    if preamble.is_qbsolv:
        return "qubo"
    for comment in preamble.comments.values():
        if match := _VARTYPE.search(comment):
            return f"coo-{match[1].lower()}"
    extras = find_extras(path, preamble)
    return extras.format if extras and extras.format in LAYOUTS else None


def read_instance(
    path: Path, preamble: Preamble, format: str, *, maximize: bool, note: Callable[[str], None]
) -> Problem:
    """The problem in a file of one of the `LAYOUTS`."""
    layout = LAYOUTS[format]
    _check_header(path, preamble, format)
    extras = find_extras(path, preamble)
    triples = read_triples(path, preamble)
    base = int(triples.indices.all()) if layout.base is None else layout.base
    pairs, values = triples.pairs(base, preamble.n_spins), triples.values
    promised = extras.terms if extras and preamble.n_terms is None else preamble.n_terms
    counts_couplings_only = format == "ising" and promised == (pairs[:, 0] != pairs[:, 1]).sum()
    if promised is not None and not counts_couplings_only:
        triples.check_count(promised)
    if preamble.n_spins is None and not len(pairs):
        raise InputError(f"{path} has no terms; give lines of `i j value`")
    n_spins = preamble.n_spins or int(pairs.max()) + 1
    repeats, originals = _repeats(pairs, n_spins)
    if len(repeats) and format == "biqmac":
        pairs, values = _one_triangle(triples, pairs, repeats, originals)
    elif len(repeats):
        fault = f"a pair is listed again ({len(repeats):,} such lines in all); its values add"
        note(str(triples.error(int(repeats.min()), fault)))
    problem = plain_problem(format, n_spins, pairs, values)
    if extras:
        problem = extras.restore(problem)
    return _negated(problem) if maximize and format != "maxcut" else problem


def plain_problem(format: str, n_spins: int, pairs: Array, values: Floats) -> Problem:
    """The problem that terms `pairs` (terms, 2), counted from 0, state in `format`."""
    if format == "maxcut":
        graph = Problem.from_terms(n_spins, pairs, values)
        total = math.fsum([graph.offset, *graph.couplings.tolist()])
        return replace(graph, objective=Objective("cut", -0.5, total / 2))
    layout = LAYOUTS[format]
    diagonal = pairs[:, 0] == pairs[:, 1]
    terms = Problem.from_terms(
        n_spins,
        pairs[~diagonal],
        values[~diagonal] * layout.pair_weight,
        fields=np.bincount(pairs[diagonal, 0], values[diagonal], n_spins),
        objective=QUBO if layout.binary else ENERGY,
    )
    return from_binary(terms) if layout.binary else terms


def _check_header(path: Path, preamble: Preamble, format: str) -> None:
    wanted = LAYOUTS[format].header
    if wanted and (preamble.header_line is None or preamble.is_qbsolv != (format == "qubo")):
        fault = f"{format} starts with the header `{wanted}`; add it, or give another --format"
        raise line_error(path, preamble.header_line or preamble.length + 1, fault)
    if format.startswith("coo") and preamble.header_line is not None:
        fault = "COO has only lines of `i j value`; correct this one, or give another --format"
        raise line_error(path, preamble.header_line, fault)


def _repeats(pairs: Array, n_spins: int) -> tuple[Array, Array]:
    """The terms whose pair stands earlier too, in either order, and for each the one before."""
    first, second = pairs.T
    keys = np.minimum(first, second) * n_spins + np.maximum(first, second)
    ascending = np.sort(keys)  # many times faster than the stable argsort, which few files need
    again = np.flatnonzero(ascending[1:] == ascending[:-1])
    order = np.argsort(keys, kind="stable") if len(again) else again
    return order[again + 1], order[again]


def _one_triangle(
    triples: Triples, pairs: Array, repeats: Array, originals: Array
) -> tuple[Array, Floats]:
    """Q is symmetric, so (j, i) can only restate (i, j)."""
    values = triples.values
    mirrors = (values[repeats] == values[originals]) & (pairs[repeats, 0] != pairs[originals, 0])
    if not mirrors.all():
        fault = "this entry of the symmetric Q is already given; list each entry once"
        raise triples.error(int(repeats[~mirrors].min()), fault)
    return np.delete(pairs, repeats, axis=0), np.delete(values, repeats)


def _negated(problem: Problem) -> Problem:
    objective = problem.objective or ENERGY
    name = "value" if objective == ENERGY else objective.name
    return replace(
        problem,
        fields=-problem.fields,
        couplings=-problem.couplings,
        offset=-problem.offset,
        objective=Objective(name, -objective.scale, objective.shift),
    )
