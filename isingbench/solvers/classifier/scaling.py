"""One network for every size, whose confidence curves cross at Tc.

It sees the mean spins of a 4 x 4 grid of blocks, times L^(1/8). At Tc these have the same
distribution on every large lattice, so its mean confidence does too, whatever it has learnt.
"""

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.problems.model import Problem
from isingbench.solvers.classifier.network import require_learning, train
from isingbench.solvers.classifier.settings import BLOCKS, ClassifierParams
from isingbench.solvers.interface import Context, Result
from isingbench.solvers.sampling.ferromagnet import (
    lattice_and_exchange,
    size_ladder,
)
from isingbench.solvers.sampling.histogram import Histogram, Observable
from isingbench.solvers.sampling.report import estimate_tc
from isingbench.solvers.sampling.study import Study, explained_stop

SPIN_DIMENSION = 1 / 8
"""beta / nu, which is universal: at Tc the magnetisation falls as L to this power."""
_EXAMPLES_PER_SIZE = 256


def across_sizes(problem: Problem, params: ClassifierParams, context: Context) -> Result:
    lattice, _ = lattice_and_exchange(problem)
    study = Study(lattice.kind, context)
    sizes = size_ladder(min(lattice.size, params.max_size), BLOCKS)
    with explained_stop(context):
        ordered, disordered = (
            np.concatenate([_examples(study, size, temperature) for size in sizes])
            for temperature in study.plain_temperatures
        )
        network = train(ordered, disordered, params, study.seed(), context.should_stop)
    require_learning(network.confidence(ordered.T).mean(), network.confidence(disordered.T).mean())

    def measure(magnetisations: Array, size: int) -> Array:
        return network.confidence(_scale_free(magnetisations, size))[None]

    def columns(histogram: Histogram) -> dict[str, Floats]:
        return {"confidence": histogram.means(histogram.temperature)[0]}

    return estimate_tc(
        problem,
        study,
        Observable(BLOCKS, measure, statistic=lambda means: means[0]),
        sizes=sizes,
        samples=params.samples or study.default_samples(300_000, sizes[-1]),
        temperatures=params.temperatures,
        scan_name="confidence",
        scan_columns=columns,
    )


def _scale_free(magnetisations: Array, size: int) -> Array:
    return magnetisations * np.float32(size**SPIN_DIMENSION)


def _examples(study: Study, size: int, temperature: float) -> Array:
    """(examples, blocks)."""
    records = next(study.chain(size, temperature).equilibrate().run(1, blocks=BLOCKS))
    return _scale_free(records.magnetisations[0].T[:_EXAMPLES_PER_SIZE], size)
