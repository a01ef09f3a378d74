"""Spending a budget on a package that cannot be interrupted: a round at a time."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from isingbench.arrays import Spins
from isingbench.solvers.interface import Context

LONGEST_GROWN_READ_SECONDS = 5.0
LONGEST_BATCH_SECONDS = 1.0
MIN_SHORT_READS = 7
SAFE_SHARE = 0.8
"""Of the time left, the most that one round is planned to take."""


@dataclass(frozen=True)
class Round:
    """What one call of a package gave."""

    states: Spins
    search_seconds: float
    """The part of the call that grows with the reads and their length."""


Sample = Callable[[int, int, int], Round]
"""Takes the length of a read (in sweeps, steps or milliseconds), the reads and a seed."""


def round_seeds(context: Context) -> Iterator[int]:
    """Seeds below 2^31, which every package takes."""
    generator = np.random.default_rng(context.seed)
    while True:
        yield int(generator.integers(2**31))


def take_reads(sample: Sample, context: Context, length: int, reads: int, batch: int) -> Spins:
    """(reads, spins), `batch` at a time. The clock plays no part, so a seed repeats."""
    found: list[Spins] = []
    for done, seed in zip(range(0, reads, batch), round_seeds(context), strict=False):
        found.append(sample(length, min(batch, reads - done), seed).states)
        context.report(found[-1])
        context.progress(min(1, (done + batch) / reads))
        if context.should_stop():
            break
    return np.concatenate(found)


def fill_time(
    sample: Sample, context: Context, first_length: int, wanted: int | None, *, batches: bool = True
) -> Spins:
    """Call `sample` until the deadline, and return the last round of the longest reads.

    Reads have the `wanted` length wherever that fits. With None they double from round to round,
    so an early state is at hand and the longest read takes a good part of the budget.
    Where reads come in `batches`, a batch of short ones follows each long one: on a small
    problem, many tries beat one slow anneal.
    """
    length, reads, longest = first_length, 1, 0
    for seed in round_seeds(context):
        start = context.elapsed()
        latest = sample(length, reads, seed)
        overhead = max(0, context.elapsed() - start - latest.search_seconds)
        context.report(latest.states)
        if length >= longest:
            longest, kept = length, latest.states
        unit_seconds = max(latest.search_seconds, 1e-6) / (length * reads)
        room = SAFE_SHARE * context.remaining() - overhead
        if context.should_stop() or room < max(unit_seconds, overhead / 4, 1e-3):
            break
        # Searching for four times a call's fixed cost keeps that cost from deciding the result.
        short_seconds = first_length * unit_seconds
        batch_seconds = min(length * unit_seconds, LONGEST_BATCH_SECONDS, room / 2)
        if wanted is None and batches and batch_seconds > MIN_SHORT_READS * short_seconds:
            length, reads = first_length, int(batch_seconds / short_seconds)
        elif wanted is None:
            reads = 1
            seconds = max(min(2 * longest * unit_seconds, LONGEST_GROWN_READ_SECONDS), 4 * overhead)
            length = math.ceil((seconds if 2 * seconds < room else _last(room)) / unit_seconds)
        else:
            length = min(wanted, int(room / unit_seconds))
            seconds = max(min(context.elapsed() / 4, LONGEST_BATCH_SECONDS), 4 * overhead)
            reads = max(1, int(min(seconds, room) / (length * unit_seconds))) if batches else 1
    if wanted is not None and longest < wanted:
        context.note(f"reads were cut from {wanted:,} to {longest:,} to fit the time limit")
    return kept


def _last(room: float) -> float:
    """With no time for two more rounds, one takes all that is left."""
    return min(room, 2 * LONGEST_GROWN_READ_SECONDS)
