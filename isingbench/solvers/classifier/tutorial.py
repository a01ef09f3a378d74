"""The Flux tutorial on learning the Ising transition, on one square lattice."""

import numpy as np

from isingbench.arrays import Array, Floats
from isingbench.problems.model import Problem
from isingbench.solvers.classifier.network import Network, require_learning, train, with_flipped
from isingbench.solvers.classifier.settings import TUTORIAL_SAMPLES, ClassifierParams
from isingbench.solvers.interface import Context, Result
from isingbench.solvers.sampling.chain import Stopped
from isingbench.solvers.sampling.ferromagnet import lattice_and_exchange
from isingbench.solvers.sampling.report import configurations
from isingbench.solvers.sampling.study import Study, explained_stop

TEMPERATURES = np.array([1.189, 1.733, 2.069, 2.269, 2.278, 2.469, 2.822, 3.367])
"""The tutorial's, in units of J. They were chosen knowing Tc."""
_RESAMPLES = 400


def on_one_lattice(problem: Problem, params: ClassifierParams, context: Context) -> Result:
    lattice, exchange = lattice_and_exchange(problem)
    study, samples = Study(lattice.kind, context), params.samples or TUTORIAL_SAMPLES
    chains = [study.chain(lattice.size, temperature) for temperature in TEMPERATURES]
    repeats: list[list[Floats]] = []
    with explained_stop(context):
        for _ in range(params.networks):
            try:
                states = [chain.equilibrate().independent_states(samples) for chain in chains]
                network = train(states[0], states[-1], params, study.seed(), context.should_stop)
            except Stopped:
                if repeats and context.remaining() <= 0:
                    break
                raise
            repeats.append([_confidences(network, batch) for batch in states])
            context.progress(len(repeats) / params.networks)
    confidences = np.array(repeats)
    curves = confidences.mean(axis=2)
    # About one training in ten leaves too few units for one sign of m, and crosses far too low.
    means = np.median(curves, axis=0)
    require_learning(means[0], means[-1])
    random = np.random.default_rng(study.seed())
    noise = confidences.std(axis=2).mean(axis=0) / np.sqrt(samples * len(repeats))
    resampled = random.normal(np.median(random.choice(curves, (_RESAMPLES, len(curves))), 1), noise)
    return Result(
        tc=half_crossing(means) * exchange,
        tc_error=float(np.std([half_crossing(curve) for curve in resampled])) * exchange,
        tables={
            "confidence": {
                "size": np.full(len(means), lattice.size),
                "temperature": TEMPERATURES * exchange,
                "confidence": means,
                "confidence_error": resampled.std(axis=0),
            },
            "configurations": configurations([chains[0], chains[-1]], exchange),
        },
        notes=_notes(lattice.size, len(repeats), params.networks),
    )


def _notes(size: int, trained: int, wanted: int) -> tuple[str, ...]:
    notes = [
        f"The error bar is statistical. One small lattice (L={size}) gives a biased Tc, and "
        "these temperatures were chosen knowing the answer; preset=scaling has neither fault."
    ]
    if trained < wanted:
        notes.append(f"The time limit allowed {trained} of the {wanted} networks.")
    if trained < 3:
        notes.append("With so few networks, the error bar misses the scatter between trainings.")
    return tuple(notes)


def half_crossing(confidences: Floats) -> float:
    """Where the lines that join the confidences at `TEMPERATURES` first fall through one half."""
    after = int(np.argmax(confidences < 0.5))
    around = [after, after - 1]
    return float(np.interp(0.5, confidences[around], TEMPERATURES[around]))


def _confidences(network: Network, states: Array) -> Floats:
    """(states,): each the mean over the state and its flipped image."""
    both = network.confidence(with_flipped(states).T)
    means: Floats = both.reshape(2, -1).mean(axis=0, dtype=np.float64)
    return means
