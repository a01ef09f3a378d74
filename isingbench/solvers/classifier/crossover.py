"""The crossover temperature of one finite problem: where a network's confidence is one half."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isingbench.arrays import Array, Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.classifier import ClassifierParams
from isingbench.solvers.classifier.data import Configurations
from isingbench.solvers.classifier.network import (
    NOT_LEARNT,
    Perceptron,
    has_learnt,
    mean_confidences,
    train,
)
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
_MAX_HALVINGS, _RESOLVED_DROP = 8, 0.1
_INPUTS_AT_ONCE = 2**20

View = Callable[[Spins], Array]


class _Reader(NamedTuple):
    """A network that has learnt, with its confidence in each state that it was not trained on."""

    network: Perceptron
    view: View
    by_temperature: dict[float, Floats]

    def read(self, states: Spins, study: Study) -> Floats:
        parts, step = [], max(_MIN_TRAINING_STATES, _INPUTS_AT_ONCE // states.shape[1])
        for start in range(0, len(states), step):
            if study.out_of_time():
                raise Stopped
            parts.append(mean_confidences(self.network, self.view(states[start : start + step])))
        return np.concatenate(parts)


def of_problem(problem: Problem, study: Study, params: ClassifierParams) -> Result:
    """From states that are sampled as it cools, and then ever closer to the crossover."""
    specimen = Specimen(problem, study, CUMULANT)
    cooled = [(chain.temperature * specimen.unit, chain.states()) for chain in specimen.cool()]
    temperatures, states = zip(*cooled[::-1], strict=True)
    given = Configurations(np.array(temperatures), list(states))
    shown, readers = _trained(given, problem, study, params)
    with suppress(Stopped):
        _close_in(readers, specimen)
    result = _result(shown, readers, problem.n_spins, study)
    frozen = f"Below T = {temperatures[0]:.3g} the problem did not equilibrate."
    return replace(result, notes=result.notes + (frozen,) * specimen.is_frozen)


def of_configurations(
    given: Configurations, problem: Problem, study: Study, params: ClassifierParams
) -> Result:
    """Train on the coldest and the hottest states, and read the confidence off the others."""
    return _result(*_trained(given, problem, study, params), problem.n_spins, study)


def _trained(
    given: Configurations, problem: Problem, study: Study, params: ClassifierParams
) -> tuple[str, list[_Reader]]:
    """Where the spins themselves do not tell the ends apart, as in an ice, it shows the bonds."""
    strongest = np.argsort(-abs(problem.couplings), kind="stable")[: 2 * problem.n_spins]
    first, second = problem.pairs[strongest].T
    views: dict[str, View] = {"spins": lambda states: states}
    if len(strongest):
        views["bonds"] = lambda states: states[:, first] * states[:, second]
    for shown, view in views.items():
        if readers := _readers(given, view, study, params):
            return shown, readers
    raise Declined(f"{NOT_LEARNT}, or states from further into each")


def _readers(
    given: Configurations, view: View, study: Study, params: ClassifierParams
) -> list[_Reader]:
    width = view(given.states[0][:1]).shape[1]
    # Adam moves every weight alike, so its steps would otherwise grow with the number of inputs.
    scale = np.float32(2 / math.sqrt(width) if params.preset == "scaling" else 1)
    most = max(_MIN_TRAINING_STATES, _MAX_TRAINING_INPUTS // width)
    found: list[_Reader] = []
    for attempt in range(params.networks):
        random, states, ends = np.random.default_rng(study.seed()), list(given.states), []
        for end in (0, -1):
            count = min(len(states[end]) // 2, most)
            chosen, states[end] = np.split(random.permutation(states[end]), [count])
            ends.append(view(chosen) * scale)
        try:
            network = train(ends[0], ends[1], params, study.seed(), study.out_of_time)
            reader = _Reader(network, lambda some: view(some) * scale, {})
            curve = [reader.read(each, study) for each in states]
        except Stopped:
            if found:
                break
            raise
        if has_learnt(curve[0].mean(), curve[-1].mean()):
            reader.by_temperature.update(zip(given.temperatures, curve, strict=True))
            found.append(reader)
        elif not found and attempt:
            break
    return found


def _curves(readers: list[_Reader]) -> tuple[Floats, Floats]:
    """Rising temperatures, and the mean confidences (readers, temperatures)."""
    temperatures = sorted(readers[0].by_temperature)
    means = [[each.by_temperature[at].mean() for at in temperatures] for each in readers]
    return np.array(temperatures), np.array(means)


def _close_in(readers: list[_Reader], specimen: Specimen) -> None:
    """Halve the step in which the confidence passes 1/2. A large problem's falls all at once."""
    for _ in range(_MAX_HALVINGS):
        temperatures, curves = _curves(readers)
        around = _around_half(median := np.median(curves, axis=0))
        if np.ptp(median[around]) < _RESOLVED_DROP:
            return
        middle = float(temperatures[around].mean())
        if (chain := specimen.at(middle / specimen.unit)) is None:
            return
        states = chain.states()
        confidences = [reader.read(states, specimen.study) for reader in readers]
        for reader, each in zip(readers, confidences, strict=True):
            reader.by_temperature[middle] = each


def _result(shown: str, readers: list[_Reader], n_spins: int, study: Study) -> Result:
    temperatures, curves = _curves(readers)
    median = np.median(curves, axis=0)
    typical = readers[int(abs(curves - median).sum(axis=1).argmin())].by_temperature
    noise = np.array([typical[at].std() / math.sqrt(len(typical[at])) for at in temperatures])
    random = np.random.default_rng(study.seed())
    drawn = np.median(curves[random.integers(len(curves), size=(_RESAMPLES, len(curves)))], axis=1)
    drawn += noise * random.standard_normal(drawn.shape)
    crossover = half_crossing(temperatures, median)
    scatter = float(np.std([half_crossing(temperatures, curve) for curve in drawn]))
    error = math.hypot(scatter, interpolation_error(temperatures, median))
    table = {
        "size": np.full(len(median), n_spins),
        "temperature": temperatures,
        "confidence": median,
        "confidence_error": drawn.std(axis=0),
    }
    metrics = {"crossover_temperature": crossover, "crossover_temperature_error": error}
    note = (
        f"The crossover temperature is {crossover:.5g} ± {error:.2g}, for a network trained on the "
        f"{shown} at T = {temperatures[0]:.3g} and {temperatures[-1]:.3g}. {NOT_A_TC}"
    )
    return Result(
        metrics={**metrics, "inputs": shown, "size_name": "N"},
        tables={"confidence": table},
        notes=(note,),
    )


def half_crossing(temperatures: Floats, confidences: Floats) -> float:
    """Where the line through the confidences, at rising temperatures, first falls to 1/2."""
    around = _around_half(confidences)
    return float(np.interp(0.5, confidences[around], temperatures[around]))


def interpolation_error(temperatures: Floats, confidences: Floats) -> float:
    """A fall from 1 to 0 may lie anywhere in its step, while a small one is nearly straight."""
    around = _around_half(confidences)
    return float(np.ptp(temperatures[around]) * np.ptp(confidences[around]) ** 2 / math.sqrt(12))


def _around_half(confidences: Floats) -> list[int]:
    """The first that is under 1/2, and the one before."""
    after = max(1, int(np.argmax(confidences < 0.5)))
    return [after, after - 1]
