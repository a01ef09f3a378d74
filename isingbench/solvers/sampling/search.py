"""The order parameter of a family, and whether two of its small sizes cross as they cool."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from isingbench.problems.model import Problem
from isingbench.solvers.interface import Declined
from isingbench.solvers.kernels.randomness import REPLICAS
from isingbench.solvers.sampling.chain import Chain
from isingbench.solvers.sampling.histogram import Histogram, Observable
from isingbench.solvers.sampling.ladder import Ladder
from isingbench.solvers.sampling.measuring import LANE
from isingbench.solvers.sampling.observables import CUMULANT, CUMULANT_WITH_BLOCKS, UNIFORMITY
from isingbench.solvers.sampling.regions import RegionMove
from isingbench.solvers.sampling.scaling import fit
from isingbench.solvers.sampling.study import DEFAULT_WORK, Study
from isingbench.solvers.sampling.suitability import FIELD
from isingbench.solvers.sampling.system import LANES, Order, System, mean_field_temperature

COOLING = 0.9
"""The ratio of successive temperatures."""
SEARCH_SAMPLES = 8 * REPLICAS
_SIGNIFICANT = 3  # standard errors
_MIN_LEAD = 0.002
_MIN_HEAT_CAPACITY = 8  # of the whole larger size: with less it has just one or two excitations
_MAX_DECAY = 0.3
"""The squared order of a phase with long-range order falls more slowly than N to minus this."""
_MIN_ALIGNMENT = 0.8  # of cold states with a pattern, for it to be their order
_QUENCH_STEPS = 40  # at each temperature, in the search for that pattern
_WEAKEST_BOND, _WEAKEST_UNFRUSTRATED_BOND = 0.02, 1e-6
"""The weakest that counts. Without frustration cooling is cheap, and a weak bond can order much."""
_MIN_SPLITTING = 1e-4
"""Of the strongest bond. States whose energies scatter less, per root of N, are ground states."""
_MAX_FLIP_STEPS = 40  # an autocorrelation time: a cover of regions costs about so many sweeps
_MAX_BATCHES = 16  # of instances, at the default effort
_WORK_SHARE = 0.1  # of the effort, for equilibrating one size at one temperature
_FIELD_ON_OVERLAP = (
    "its order follows no one pattern, and in a field the overlap cannot show it; "
    "set the field to 0, or read the specific heat from thermo"
)


class Probe(NamedTuple):
    """The two sizes at one temperature."""

    small: Histogram
    large: Histogram

    @property
    def temperature(self) -> float:
        return self.small.temperature

    @property
    def lead(self) -> tuple[float, float]:
        """By how much the larger is the more ordered, and the standard error of that."""
        (small, first), (large, second) = (each.at(self.temperature) for each in self)
        return large - small, math.hypot(first, second)

    @property
    def has_crossed(self) -> bool:
        lead, error = self.lead
        return lead > max(_SIGNIFICANT * error, _MIN_LEAD) and self.is_long_ranged

    def by(self, observable: Observable) -> "Probe":
        """With another statistic of the same measurements."""
        return Probe(*(replace(each, observable=observable) for each in self))

    @property
    def is_long_ranged(self) -> bool:
        small, large = (each.means(self.temperature)[0, 0] for each in self)
        return bool(large > small * (self.small.n_sites / self.large.n_sites) ** _MAX_DECAY)


@dataclass
class Search:
    """Temperatures are in the ladder's unit."""

    study: Study
    ladder: Ladder
    order: Order = "overlap"
    probes: list[Probe] = field(default_factory=list)
    is_frozen: bool = False
    """Whether it ended because the replicas take too long to equilibrate."""
    crossing: float | None = None
    work: float = 0
    """The nominal seconds that it took."""
    has_regions: bool = False
    """Whether single flips became too slow, so that every size also redraws regions."""

    def __post_init__(self) -> None:
        largest = self.ladder.member(self.ladder.probes[1])
        self.hottest = float(f"{mean_field_temperature(largest) / self.ladder.unit:.4g}")
        # Runs with other seeds average over other instances, so that their errors are independent.
        first = int(self.study.seed().generate_state(1)[0] >> 3)
        self._instances = itertools.count(first, LANES)
        self._with_regions: dict[int, System] = {}
        self.order = self._order_parameter(largest)
        self._cool(largest)

    @property
    def is_glass(self) -> bool:
        return self.order == "overlap" and self.ladder.is_ensemble

    def system(self, size: int, order: Order | None = None) -> System:
        """Of an ensemble, new instances each time."""
        system = self.ladder.system(size, order or self.order, next(self._instances))
        if self.has_regions and size not in self._with_regions:
            problem, unit = self.ladder.member(size), self.ladder.unit
            *_, coldest = cooling(self.hottest, problem, unit)
            regions = RegionMove.of(problem, unit, coldest, self.study.seed(), self.study.context)
            self._with_regions[size] = replace(system, regions=regions)
        return self._with_regions.get(size, system)

    def _order_parameter(self, problem: Problem) -> Order:
        size = self.ladder.probes[1]
        patterns: list[Order] = ["magnetisation", "staggered magnetisation"]
        for order in patterns:
            if not (system := self.system(size, order)).frustration:
                break
        else:
            order = next((each for each in patterns if self._is_aligned(each, problem)), "overlap")
            system = self.system(size, order)
        if system.has_fields and order == "overlap":
            raise Declined(_FIELD_ON_OVERLAP)
        if system.has_fields and _field_on_order(system):
            raise Declined(FIELD)
        return order

    def _is_aligned(self, order: Order, problem: Problem) -> bool:
        """Whether the lowest states that cooling finds from disorder lie along the pattern."""
        chain = self.study.chain(self.system(self.ladder.probes[1], order), self.hottest)
        chain.scramble()
        for temperature in cooling(self.hottest, problem, self.ladder.unit):
            chain.move_to(temperature)
            (records,) = chain.run(1, _QUENCH_STEPS)
        by_instance = np.lexsort([records.energies[0], LANE]).reshape(LANES, -1)
        return bool(abs(records.magnetisations[0, 0, by_instance[:, 0]]).mean() > _MIN_ALIGNMENT)

    def _cool(self, problem: Problem) -> None:
        study, batches = self.study, 1
        if self.ladder.is_ensemble:
            batches = math.ceil(_MAX_BATCHES * min(study.effort / DEFAULT_WORK, 64))
            batches = batches if self.order == "overlap" else min(batches, 4)
        chains = {
            size: [study.chain(self.system(size), self.hottest) for _ in range(batches)]
            for size in self.ladder.probes
        }
        system, is_glass = chains[self.ladder.probes[0]][0].system, self.is_glass
        has_blocks = system.places.shape[1] > 1
        observable = CUMULANT
        if self.order == "overlap" and has_blocks:
            observable = CUMULANT_WITH_BLOCKS if is_glass else UNIFORMITY
        weakest = _WEAKEST_BOND if system.frustration else _WEAKEST_UNFRUSTRATED_BOND
        *_, nominal_end = cooling(self.hottest, problem, self.ladder.unit, weakest)
        for temperature in _steps(self.hottest, min(nominal_end, _MIN_SPLITTING)):
            probe = self._probe(chains, observable, temperature)
            if self._wants_regions(probe) and not study.out_of_time():
                self.has_regions = True
                for size, (chain,) in chains.items():
                    chain.carry_over(self.system(size))
                probe = probe or self._probe(chains, observable, temperature)
            if probe is None:
                self.is_frozen = True
                break
            self.probes.append(probe)
            # The overlaps of mere ground states cross too, as they do in the planar glass.
            heat = probe.large.energy_and_heat(temperature)[1][0] * probe.large.n_sites
            if is_glass and probe.is_long_ranged and heat < _MIN_HEAT_CAPACITY:
                return
            # Fluctuations within order average out on the longer chain, which feigns a crossing.
            if probe.has_crossed and self.ladder.dim > 1:
                self.crossing = self._last_change_of_sign()
                return
            # Couplings that nearly cancel leave a scale of energy far below the weakest of them.
            is_split = math.sqrt(max(heat, 0) / probe.large.n_sites) * temperature > _MIN_SPLITTING
            if temperature <= nominal_end and (is_glass or not (system.frustration and is_split)):
                break
            if self.work > study.work and not study.is_timed:
                self.is_frozen = True
                break
        # Below Tc the cumulants of a glass hardly part, while its correlation lengths do.
        meeting = self.meeting if observable is CUMULANT_WITH_BLOCKS else None
        if meeting and self.probes[-1].by(UNIFORMITY).has_crossed:
            self.crossing = float(f"{math.sqrt(meeting * self.probes[-1].temperature):.4g}")

    def _wants_regions(self, probe: Probe | None) -> bool:
        """Instances that share a word cannot have them, and a pattern's order is seldom slow."""
        is_slow = probe is None or probe.large.autocorrelation_time > _MAX_FLIP_STEPS
        is_possible = self.order == "overlap" and not self.ladder.is_ensemble
        return is_slow and is_possible and not self.has_regions

    def _probe(
        self, chains: dict[int, list[Chain]], observable: Observable, temperature: float
    ) -> Probe | None:
        """None if a chain does not equilibrate in time."""
        pair = []
        for size, some in chains.items():
            for chain in some:
                chain.move_to(temperature)
            work, before = _WORK_SHARE * self.study.effort / len(some), sum(c.steps for c in some)
            work *= 1 + self.has_regions  # few temperatures are slow with them
            parts = self.study.histograms(some, observable, SEARCH_SAMPLES, size, work)
            self.work += (sum(chain.steps for chain in some) - before) * some[0].system.step_cost
            if self.study.out_of_time() or not all(parts):
                return None
            pair.append(reduce(add, filter(None, parts)))
        return Probe(*pair)

    def _last_change_of_sign(self) -> float:
        for hot, cold in list(itertools.pairwise(self.probes))[::-1]:
            if hot.lead[0] < 0:
                share = hot.lead[0] / (hot.lead[0] - cold.lead[0])
                between = float(f"{hot.temperature * COOLING**share:.4g}")
                with suppress(Declined):
                    refined = fit(hot if share < 0.5 else cold, start=between).temperature
                    return refined if cold.temperature < refined < hot.temperature else between
                return between
        return self.probes[0].temperature

    @property
    def measure(self) -> str:
        """The name of what the sizes are compared by."""
        is_cumulant = self.probes[0].small.observable is not UNIFORMITY
        return f"{'Binder cumulant' if is_cumulant else 'uniformity'} of the {self.order}"

    @property
    def nearest(self) -> Probe:
        """The probe that is closest to the crossing."""
        return min(self.probes, key=lambda probe: abs(probe.temperature - (self.crossing or 0)))

    @property
    def meeting(self) -> float | None:
        """The temperature below which the sizes cannot be told apart, short of perfect order."""
        found = None
        for probe in self.probes[::-1]:
            lead, error = probe.lead
            if not (probe.is_long_ranged and error > _MIN_LEAD and lead > -2 * error):
                break
            found = probe.temperature
        return found


def cooling(
    hottest: float, problem: Problem, unit: float, weakest: float = _WEAKEST_BOND
) -> Iterator[float]:
    """Down to where a weak bond is seldom broken: at least the share `weakest` of the strongest."""
    strengths = abs(problem.couplings) / unit
    return _steps(hottest, max(strengths.min(), weakest * strengths.max()) / 4)


def _steps(hottest: float, coldest: float) -> Iterator[float]:
    steps = max(2, math.ceil(math.log(coldest / hottest) / math.log(COOLING)))
    return (float(f"{hottest * COOLING**step:.6g}") for step in range(steps + 1))


def _field_on_order(system: System) -> bool:
    """Whether the fields favour one sign of the pattern, as a uniform one does a ferromagnet's."""
    assert system.weights is not None
    fields = system.weights.of_bonds[system.tables.bonds[:, 1] == system.n_sites].astype(float)
    return bool((abs(fields.sum(axis=0)) > 1e-6 * abs(fields).sum(axis=0)).any())
