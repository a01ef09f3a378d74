"""Taking the network through its stages, within a budget and across kills."""

import math
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import torch

from isingbench.arrays import Spins
from isingbench.problems.model import Problem
from isingbench.solvers.evae import measures, storage
from isingbench.solvers.evae.dataset import Dataset, make_dataset
from isingbench.solvers.evae.hardware import choose_device, choose_precision
from isingbench.solvers.evae.loss import Hamiltonian, energy_unit
from isingbench.solvers.evae.network import Network
from isingbench.solvers.evae.parameters import EvaeParams
from isingbench.solvers.evae.schedule import default_steps
from isingbench.solvers.evae.trainer import Trainer
from isingbench.solvers.interface import Context, Declined, Result

_STEPS_WORTH_AN_ESTIMATE = 20_000
_COLLAPSED_STAGES_TO_STOP = 3
_LEAST_TRAINING_PER_MEASUREMENT = 4
# A low beta finds the lowest states, but keeps the latent code alive: it must rise to collapse.
_BETA_GROWTH, _GAMMA_GROWTH, _MOST_EXTRA_STAGES = 10.0, 1.5, 6


def sample_saved(problem: Problem, params: EvaeParams, context: Context) -> Result:
    """Decode fresh codes with the network in `params.weights`."""
    assert params.weights is not None
    device = choose_device(params)
    network, own = storage.load_weights(params.weights, problem, choose_precision(params, device))
    generator = torch.Generator(device).manual_seed(context.seed)
    notes = ["sampled from saved weights, so the time leaves out their training"]
    if not own:
        notes.append("the weights were trained on another problem of the same size")
    return Result(states=network.to(device).sample(params.samples, generator), notes=tuple(notes))


def train(problem: Problem, params: EvaeParams, context: Context) -> Result:
    """Anneal a data set, train on it, and return the last stage's samples."""
    destination = params.save and storage.weights_destination(params.save, context.seed)
    device = choose_device(params)
    network = Network(
        problem.n_spins, params.leak, _seed(context, 0), choose_precision(params, device)
    ).to(device)
    unit = energy_unit(problem) if params.scale_energy else 1.0
    trainer = Trainer(network, Hamiltonian.of(problem, unit, device), params, _seed(context, 1))
    if (params.steps or 0) >= _STEPS_WORTH_AN_ESTIMATE:
        estimate = timedelta(seconds=round((params.steps or 0) * trainer.seconds_per_step()))
        context.note(
            f"evae: {params.steps:,} steps take an estimated {estimate} (h:m:s) on {device}"
        )
    data = make_dataset(problem, params, context)
    course = _Course(problem, params, context, trainer, data)
    states = course.run()
    if destination:
        storage.save_weights(destination, network, problem)
    metrics = measures.scores(problem, course.stages, data) | {"energy_unit": unit}
    return Result(
        states=states,
        metrics=metrics | course.loss_terms("test", data.test.spins),
        tables=measures.tables(problem, course.stages, data),
        notes=_notes(params, data, trainer),
    )


def _seed(context: Context, *purpose: int) -> int:
    """torch's CPU generator reads only 32 bits of a seed, so all 63 are mixed into those."""
    return int(np.random.SeedSequence(context.seed, spawn_key=purpose).generate_state(1)[0])


def _notes(params: EvaeParams, data: Dataset, trainer: Trainer) -> tuple[str, ...]:
    network = trainer.network
    precision = str(network.precision).removeprefix("torch.")
    notes = [f"trained for {trainer.steps:,} steps on {network.device.type} in {precision}"]
    if data.distinct < params.states or data.sweeps < params.sweeps:
        notes.append(
            f"the data set has {data.distinct:,} distinct states of {data.sweeps:,} sweeps, "
            "as the time limit or the problem allowed no more"
        )
    return tuple(notes)


@dataclass
class _Course:
    """A stage ends at its share of the steps or of the time limit, whichever comes first."""

    problem: Problem
    params: EvaeParams
    context: Context
    trainer: Trainer
    data: Dataset
    stages: list[measures.Stage] = field(default_factory=list)
    _stage: int = 0
    _best: Spins | None = None
    _measuring_seconds: float = 0.0

    def __post_init__(self) -> None:
        self._training = torch.from_numpy(self.data.training.spins).to(self.trainer.network.device)
        self._start, self._seconds = self.context.elapsed(), self.context.remaining()
        self._steps = self.params.steps or (
            default_steps(self.problem.n_spins) if self._seconds == math.inf else math.inf
        )
        self._checkpoint = self.context.scratch / "checkpoint.pt"
        if self._checkpoint.exists():
            self._resume()
        self._saved_at = self.context.elapsed()

    def run(self) -> Spins:
        """Train to the end, and give the last samples."""
        params, context = self.params, self.context
        while True:
            overtime = max(0, self._stage - (params.stages - 1))
            beta = params.beta_ramp.at(self._stage - overtime, params.stages)
            gamma = params.gamma_ramp.at(self._stage - overtime, params.stages)
            beta *= _BETA_GROWTH**overtime
            gamma *= _GAMMA_GROWTH**overtime
            self.trainer.set_weights(beta, gamma)
            self._train_stage()
            states = self._measure(beta, gamma)
            context.progress(min(1, (self._stage + 1) / params.stages))
            context.stage(self._stage)
            if self._finished() or context.should_stop():
                return states
            # Under a tight limit stages are skipped, or measuring would leave no time to train.
            soonest = _LEAST_TRAINING_PER_MEASUREMENT * self._measuring_seconds
            due = int(params.stages * min(1, self._share_done(soonest)))
            self._stage = max(self._stage + 1, min(params.stages - 1, due))

    def loss_terms(self, name: str, spins: Spins) -> dict[str, float]:
        trainer = self.trainer
        return measures.loss_terms(name, trainer.network, trainer.hamiltonian, spins, self._codes())

    def _share_done(self, seconds_later: float = 0.0) -> float:
        """Of the steps, or of the time that is left after the last measurements."""
        spent = self.context.elapsed() + seconds_later - self._start
        usable = 0.98 * self._seconds - 2 * self._measuring_seconds
        return max(self.trainer.steps / self._steps, spent / usable if usable > 0 else math.inf)

    def _train_stage(self) -> None:
        end = (self._stage + 1) / self.params.stages
        while self._share_done() < end and not self.context.should_stop():
            self.trainer.step(self._training)
            if self.context.elapsed() - self._saved_at >= self.params.checkpoint_seconds:
                self._save()

    def _measure(self, beta: float, gamma: float) -> Spins:
        start = self.context.elapsed()
        states = self.trainer.network.sample(self.params.samples, self._codes())
        energies = self.problem.energies(states)
        best = states[energies.argmin()]
        if self._best is None or energies.min() < self.problem.energy(self._best):
            self._best = best.copy()
            self.context.report(best)
        losses = self.loss_terms("training", self.data.training.spins)
        losses |= self.loss_terms("validation", self.data.validation.spins)
        if not all(map(math.isfinite, losses.values())):
            raise Declined("the loss overflowed; lower learning_rate or give scale_energy=true")
        row = {"stage": self._stage, "steps": self.trainer.steps, "seconds": start}
        row |= {"beta": beta, "gamma": gamma}
        row |= measures.summarise_samples(self.problem, energies, self.data)
        self.stages.append(
            measures.Stage(row | losses, energies[: measures.STORED_SAMPLES].tolist())
        )
        self._measuring_seconds = self.context.elapsed() - start
        return states

    def _codes(self) -> torch.Generator:
        """Measurements have their own random numbers, so they do not steer the training."""
        seed = _seed(self.context, 2, self._stage)
        return torch.Generator(self.trainer.network.device).manual_seed(seed)

    def _finished(self) -> bool:
        """With neither steps nor a time limit given, it goes past the schedule to collapse."""
        params = self.params
        overtime = self._stage - (params.stages - 1)
        if overtime < 0:
            return self._settled()
        may_go_on = params.until_collapse and params.steps is None and self._seconds == math.inf
        return (
            not may_go_on
            or overtime == _MOST_EXTRA_STAGES
            or bool(self.stages[-1].row["collapsed"])
        )

    def _settled(self) -> bool:
        """Collapsed for good. A small problem's samples can agree early, on a poor state."""
        latest = self.stages[-_COLLAPSED_STAGES_TO_STOP:]
        annealed = self.data.training.energies.min() + self.problem.tolerance
        settled = [stage.row["identical"] and min(stage.energies) <= annealed for stage in latest]
        return self.params.until_collapse and sum(settled) == _COLLAPSED_STAGES_TO_STOP

    def _save(self) -> None:
        contents = {
            "trainer": self.trainer.state(),
            "stage": self._stage,
            "stages": [tuple(stage) for stage in self.stages],
            "best": None if self._best is None else torch.from_numpy(self._best),
            "seconds": self.context.elapsed() - self._start,
        }
        storage.write(self._checkpoint, contents)
        self._saved_at = self.context.elapsed()

    def _resume(self) -> None:
        saved = storage.read(self._checkpoint)
        self.trainer.restore(saved["trainer"])
        self._stage = saved["stage"]
        self.stages = [measures.Stage(*stage) for stage in saved["stages"]]
        self.context.charge(saved["seconds"])
        if saved["best"] is not None:
            self._best = saved["best"].numpy()
            self.context.report(saved["best"].numpy())
        self.context.note(f"evae: resumed from a checkpoint at step {self.trainer.steps:,}")
