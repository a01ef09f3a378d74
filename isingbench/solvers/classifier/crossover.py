"""The crossover temperature of one finite problem: where a network's confidence is one half."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.classifier import ClassifierParams
from isingbench.solvers.classifier.data import Configurations
from isingbench.solvers.classifier.network import NOT_LEARNT, has_learnt, mean_confidences, train
from isingbench.solvers.interface import Declined, Result
from isingbench.solvers.sampling.chain import Stopped
from isingbench.solvers.sampling.finite import NOT_A_TC, Specimen
from isingbench.solvers.sampling.observables import CUMULANT
from isingbench.solvers.sampling.study import Study

MIN_NETWORKS_FOR_ERROR = 5
"""With fewer, a bootstrap of their median understates its scatter."""
_MAX_TRAINING_INPUTS = 500_000  # of each phase: states times the inputs of one
_MIN_TRAINING_STATES = 64
_RESAMPLES = 200


def of_problem(problem: Problem, study: Study, params: ClassifierParams) -> Result:
    """From states that are sampled as it cools."""
    specimen = Specimen(problem, study, CUMULANT)
    cooled = [(chain.temperature * specimen.unit, chain.states()) for chain in specimen.cool()]
    temperatures, states = zip(*cooled[::-1], strict=True)
    given = Configurations(np.array(temperatures), list(states))
    result = of_configurations(given, problem, study, params)
    frozen = f"Below T = {temperatures[0]:.3g} the problem did not equilibrate."
    return replace(result, notes=result.notes + (frozen,) * specimen.is_frozen)


def of_configurations(
    given: Configurations, problem: Problem, study: Study, params: ClassifierParams
) -> Result:
    """Train on the coldest and the hottest states, and read the confidence off the others.

    Where the spins themselves do not tell the ends apart, as in an ice, it is shown the bonds.
    """
    strongest = np.argsort(-abs(problem.couplings), kind="stable")[: 2 * problem.n_spins]
    first, second = problem.pairs[strongest].T
    views: dict[str, Callable[[Spins], Array]] = {"spins": lambda states: states}
    if len(strongest):
        views["bonds"] = lambda states: states[:, first] * states[:, second]
    for shown, view in views.items():  # noqa: B007
        if by_network := _confidences(given, view, study, params):
            break
    else:
        raise Declined(f"{NOT_LEARNT}, or states from further into each")
    curves = np.array([[each.mean() for each in by_state] for by_state in by_network])
    median = np.median(curves, axis=0)
    typical = by_network[int(abs(curves - median).sum(axis=1).argmin())]
    noise = np.array([each.std() / math.sqrt(len(each)) for each in typical])
    random = np.random.default_rng(study.seed())
    drawn = np.median(curves[random.integers(len(curves), size=(_RESAMPLES, len(curves)))], axis=1)
    drawn += noise * random.standard_normal(drawn.shape)
    crossover = half_crossing(given.temperatures, median)
    error = float(np.std([half_crossing(given.temperatures, curve) for curve in drawn]))
    table = {
        "size": np.full(len(median), problem.n_spins),
        "temperature": given.temperatures,
        "confidence": median,
        "confidence_error": drawn.std(axis=0),
    }
    metrics = {"crossover_temperature": crossover, "crossover_temperature_error": error}
    note = (
        f"The crossover temperature is {crossover:.4g} ± {error:.2g}, for a network trained on the "
        f"{shown} at T = {given.temperatures[0]:.3g} and {given.temperatures[-1]:.3g}. {NOT_A_TC}"
    )
    return Result(
        metrics={**metrics, "inputs": shown, "size_name": "N"},
        tables={"confidence": table},
        notes=(note,),
    )


def _confidences(
    given: Configurations, view: Callable[[Spins], Array], study: Study, params: ClassifierParams
) -> list[list[Floats]]:
    """By network that has learnt, and by temperature, of each state that it was not trained on."""
    width = view(given.states[0][:1]).shape[1]
    # Adam moves every weight alike, so its steps would otherwise grow with the number of inputs.
    scale = np.float32(2 / math.sqrt(width) if params.preset == "scaling" else 1)
    most = max(_MIN_TRAINING_STATES, _MAX_TRAINING_INPUTS // width)
    found: list[list[Floats]] = []
    for attempt in range(params.networks):
        random, states, ends = np.random.default_rng(study.seed()), list(given.states), []
        for end in (0, -1):
            count = min(len(states[end]) // 2, most)
            chosen, states[end] = np.split(random.permutation(states[end]), [count])
            ends.append(view(chosen) * scale)
        try:
            network = train(ends[0], ends[1], params, study.seed(), study.out_of_time)
            curve = []
            for each in states:
                if study.out_of_time():
                    raise Stopped
                curve.append(mean_confidences(network, view(each) * scale))
        except Stopped:
            if found:
                break
            raise
        if has_learnt(curve[0].mean(), curve[-1].mean()):
            found.append(curve)
        elif not found and attempt:
            break
    return found


def half_crossing(temperatures: Floats, confidences: Floats) -> float:
    """Where the line through the confidences, at rising temperatures, first falls to 1/2."""
    after = max(1, int(np.argmax(confidences < 0.5)))
    around = [after, after - 1]
    return float(np.interp(0.5, confidences[around], temperatures[around]))
