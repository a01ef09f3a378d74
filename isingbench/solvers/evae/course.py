"""Taking the network through its stages, within a time limit and across kills."""

import math
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import torch

from isingbench.arrays import Floats, Spins
from isingbench.problems.model import Problem
from isingbench.solvers.evae import EvaeParams, measures, weights
from isingbench.solvers.evae.budget import default_steps, fit_to_limit
from isingbench.solvers.evae.dataset import make_dataset
from isingbench.solvers.evae.linear import LinearAutoencoder
from isingbench.solvers.evae.network import MIN_DECODED, Autoencoder, Network, choose_hardware
from isingbench.solvers.evae.polish import polished
from isingbench.solvers.evae.trainer import Loss, Trainer, energy_unit
from isingbench.solvers.interface import Context, Declined, Result

_LONG_RUN, _PACE_SECONDS = 20_000, 3  # steps that are worth an estimate, and when it is given
_SETTLED_STAGES_TO_STOP = 3
_MIN_TRAINING_PER_MEASUREMENT = 4  # a ratio of times
_USABLE_SHARE = 0.98  # of a time limit
# A low beta finds the lowest states, but keeps the latent code alive: it must rise to collapse.
_BETA_GROWTH, _GAMMA_GROWTH, _MAX_EXTRA_STAGES = 10.0, 1.5, 6
_POLISHED = "the samples were polished by single flips, so they are not the decoder's own"


def sample_saved(path: Path, problem: Problem, asked: EvaeParams, context: Context) -> Result:
    """Decode fresh codes with the network in a file."""
    device, precision = choose_hardware(asked)
    samples = fit_to_limit(problem, asked, context, device.type == "cuda").samples
    network, own = weights.load(path, problem, precision)
    states = network.to(device).sample(samples, torch.Generator(device).manual_seed(context.seed))
    notes = ["sampled from saved weights, so the time leaves out their training"]
    if not own:
        notes.append("the weights were trained on another problem of the same size")
    if asked.polish:
        notes.append(_POLISHED)
        states = polished(problem, states[:samples], context.should_stop)
    return Result(states=states[:samples], notes=tuple(notes))


class Course:
    """One training. A stage ends at its share of the steps or of the time limit, if sooner."""

    def __init__(self, problem: Problem, asked: EvaeParams, context: Context) -> None:
        """Build the network, anneal the data set, and take up a checkpoint if there is one."""
        for path in asked.outputs(context.seed):
            weights.check_destination(path)
        device, precision = choose_hardware(asked)
        params = fit_to_limit(problem, asked, context, device.type == "cuda")
        self.problem, self.asked, self.params, self.context = problem, asked, params, context
        self.network: Network
        if params.network == "linear":
            self.network = LinearAutoencoder(problem.n_spins, self._seed(0), precision)
        else:
            self.network = Autoencoder(problem.n_spins, params.leak, self._seed(0), precision)
        self.unit = energy_unit(problem) if params.scale_energy else 1.0
        self.loss = Loss(self.network.to(device), problem, self.unit)
        self.trainer = Trainer(self.loss, params, self._seed(1))
        self.data = make_dataset(problem, params, context)
        self._start, self._seconds = context.elapsed(), context.remaining()
        self._open_ended = params.steps is None and self._seconds == math.inf
        default = default_steps(params, problem.n_spins) if self._open_ended else math.inf
        self._steps = params.steps or default
        self.history, self._stage, self._measuring_seconds = measures.History(), 0, 0.0
        # One device cannot take up another's random state.
        self._checkpoint = context.scratch / f"checkpoint-{device.type}.pt"
        self._resume()
        self._saved_at = context.elapsed()

    def run(self) -> Result:
        """Train to the end, and return the last stage's samples."""
        params, context = self.params, self.context
        training = torch.from_numpy(self.data.training.spins).to(self.network.device)
        estimate_due = _LONG_RUN <= self._steps < math.inf
        while True:
            overtime = max(0, self._stage - (params.stages - 1))
            scheduled = self._stage - overtime
            beta = params.beta_ramp.at(scheduled, params.stages) * _BETA_GROWTH**overtime
            gamma = params.gamma_ramp.at(scheduled, params.stages) * _GAMMA_GROWTH**overtime
            self.trainer.begin_stage(scheduled, beta, gamma)
            end = (self._stage + 1) / params.stages
            while self._share_done() < end and not context.should_stop():
                self.trainer.step(training)
                if estimate_due and (spent := context.elapsed() - self._start) > _PACE_SECONDS:
                    estimate_due, total = False, round(spent / self._share_done())
                    context.note(f"evae: training takes about {timedelta(seconds=total)} (h:m:s)")
                if context.elapsed() - self._saved_at >= params.checkpoint_seconds:
                    self._save()
            states = self._measure(beta, gamma)
            context.progress(min(1, end))
            context.stage(self._stage)
            if self._finished() or context.should_stop():
                return self._result(states)
            # Under a tight limit stages are skipped, or measuring would leave no time to train.
            soonest = _MIN_TRAINING_PER_MEASUREMENT * self._measuring_seconds
            due = int(params.stages * min(1, self._share_done(soonest)))
            self._stage = max(self._stage + 1, min(params.stages - 1, due))

    def _share_done(self, seconds_later: float = 0.0) -> float:
        """Of the steps, or of the time that is left after the last measurements."""
        spent = self.context.elapsed() + seconds_later - self._start
        usable = _USABLE_SHARE * self._seconds - 2 * self._measuring_seconds
        return max(self.trainer.steps / self._steps, spent / usable if usable > 0 else math.inf)

    def _measure(self, beta: float, gamma: float) -> Spins:
        problem, history, start = self.problem, self.history, self.context.elapsed()
        row = self._losses("training") | self._losses("validation")
        if not all(map(math.isfinite, row.values())):
            raise Declined("the loss overflowed; lower learning_rate or give scale_energy=true")
        states = self.network.sample(self.params.samples, self._codes())
        energies = problem.energies(states)
        # The verdicts take all that were decoded, since a few samples could agree by chance.
        row |= measures.verdicts(energies, self.data.training.energies, problem.tolerance)
        states, energies = states[: self.params.samples], energies[: self.params.samples]
        self._keep_lowest(history.best_state, states, energies)
        if self.params.polish:
            states = polished(problem, states, self.context.should_stop)
            self._keep_lowest(history.best_polished, states, problem.energies(states))
        when = {"stage": self._stage, "steps": self.trainer.steps, "seconds": start}
        row |= measures.statistics(energies / problem.n_spins)
        history.rows.append(when | {"beta": beta, "gamma": gamma} | row)
        history.energies.append(energies[: measures.STORED_SAMPLES].tolist())
        self._measuring_seconds = self.context.elapsed() - start
        return states

    def _keep_lowest(self, best: list[int], states: Spins, energies: Floats) -> None:
        """If one of `states` is lower than `best`, report it and put it there."""
        if not best or energies.min() < self.problem.energy(best):
            best[:] = states[energies.argmin()].tolist()
            self.context.report(states[energies.argmin()])

    def _losses(self, name: str) -> dict[str, float]:
        """On the first states of the data set's part called `name`."""
        spins, device = getattr(self.data, name).spins, self.network.device
        states = torch.from_numpy(spins[np.arange(MIN_DECODED) % len(spins)]).to(device)
        noise = torch.randn(
            self.network.latents, MIN_DECODED, generator=self._codes(), device=device
        )
        terms = self.loss.terms(states.T.contiguous(), noise)
        return {f"{name}_{term}": value for term, value in terms.items()}

    def _codes(self) -> torch.Generator:
        """Measurements have their own random numbers, so they do not steer the training."""
        return torch.Generator(self.network.device).manual_seed(self._seed(2, self._stage))

    def _seed(self, *purpose: int) -> int:
        """torch's CPU generator reads only 32 bits of a seed, so all 63 are mixed into those."""
        seeds = np.random.SeedSequence(self.context.seed, spawn_key=purpose)
        return int(seeds.generate_state(1)[0])

    def _finished(self) -> bool:
        """With neither steps nor a time limit given, it goes past the schedule to collapse."""
        rows, overtime = self.history.rows, self._stage - (self.params.stages - 1)
        if not self.params.until_collapse:
            return overtime >= 0
        if overtime >= 0:
            peaked = rows[-1]["collapsed"] or rows[-1]["identical"]
            return bool(peaked) or not self._open_ended or overtime == _MAX_EXTRA_STAGES
        # A small problem's samples can agree early, on a poor state.
        low = (self.data.training.energies.min() + self.problem.tolerance) / self.problem.n_spins
        settled = [row["identical"] and row["best_energy_per_spin"] <= low for row in rows]
        return sum(settled[-_SETTLED_STAGES_TO_STOP:]) == _SETTLED_STAGES_TO_STOP

    def _result(self, states: Spins) -> Result:
        problem, data, sweeps = self.problem, self.data, self.params.sweeps
        device, precision = self.network.device.type, str(self.network.precision).split(".")[1]
        notes = [f"trained for {self.trainer.steps:,} steps on {device} in {precision}"]
        if data.distinct < self.asked.states or sweeps < self.asked.sweeps:
            notes.append(
                f"the data set has {data.distinct:,} distinct states of {sweeps:,} sweeps, "
                "as the time limit or the problem allowed no more"
            )
        for path in self.asked.outputs(self.context.seed):
            notes += weights.save(path, self.network, problem)
        metrics = self.history.scores(problem, data.training.energies) | self._losses("test")
        metrics |= {"training_sweeps": sweeps, "energy_unit": self.unit}
        if self.params.polish:
            notes.append(_POLISHED)
            best = problem.energy(self.history.best_state)
            metrics["unpolished_energy_per_spin"] = best / problem.n_spins
        tables = self.history.tables(problem.n_spins, data.test.energies)
        return Result(states=states, metrics=metrics, tables=tables, notes=tuple(notes))

    def _save(self) -> None:
        seconds = self.context.elapsed() - self._start
        contents = self._stage, seconds, vars(self.history), self.trainer.state()
        with suppress(OSError):  # a full disk costs the checkpoint, not the run
            weights.write(self._checkpoint, contents)
        self._saved_at = self.context.elapsed()

    def _resume(self) -> None:
        if (saved := weights.read(self._checkpoint)) is None:
            return  # there is none, or it is damaged, and the next one replaces it
        self._stage, seconds, history, trainer = saved
        self.history = measures.History(**history)
        self.trainer.restore(*trainer)
        self.context.charge(seconds)
        for state in filter(None, (self.history.best_state, self.history.best_polished)):
            self.context.report(np.array(state))
        self.context.note(f"evae: resumed from a checkpoint at step {self.trainer.steps:,}")
