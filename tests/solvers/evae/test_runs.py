"""Whole runs: their results, their budgets, and what they keep on disk."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

from isingbench import solve
from isingbench.problems.lattices.penrose import penrose2
from isingbench.problems.model import Problem
from isingbench.solvers.evae import EvaeParams, course, dataset, evae
from isingbench.solvers.evae.network import Autoencoder
from isingbench.solvers.evae.trainer import Trainer
from isingbench.solvers.interface import Declined
from tests.oracles import brute_force_minimum, plain_energies, random_problem
from tests.solvers.simulated_time import SimulatedContext

TINY = {"steps": 9, "stages": 3, "batch": 16, "states": 200, "sweeps": 10, "samples": 32}
TINY |= {"device": "cpu", "held_out": 0.2}
ICE = penrose2(n=60)


def run_in(context, problem=ICE, **values):
    return evae.function(problem, EvaeParams(**TINY | values), context)


def before_step(monkeypatch, action):
    step = Trainer.step

    def watched(trainer, data):
        action(trainer)
        step(trainer, data)

    monkeypatch.setattr(Trainer, "step", watched)


def kill_at(step):
    def action(trainer):
        if trainer.steps == step:
            raise KeyboardInterrupt

    return action


@pytest.fixture
def datasets(monkeypatch):
    made = []

    def recorded(*arguments):
        made.append(dataset.make_dataset(*arguments))
        return made[-1]

    monkeypatch.setattr(course, "make_dataset", recorded)
    return made


def test_training_collapses_below_every_state_that_it_learnt_from():
    settings = {"steps": 300, "stages": 10, "batch": 48, "states": 2000, "samples": 256}
    outcome = solve(penrose2(n=160), evae, **TINY | settings | {"gamma_end": 12})
    metrics, stages = outcome.result.metrics, outcome.result.tables["stages"]
    assert outcome.energy / 160 < metrics["training_best_energy_per_spin"]
    assert stages["mean_energy_per_spin"][-1] < metrics["training_mean_energy_per_spin"]


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_finds_the_ground_state_with_fields_in_any_units(factor):
    base = random_problem(12, seed=3)
    problem = Problem.from_terms(
        12, base.pairs, factor * base.couplings, fields=factor * base.fields, offset=factor
    )
    outcome = solve(problem, evae, **TINY | {"steps": 30})
    assert outcome.energy == pytest.approx(brute_force_minimum(problem), rel=1e-9)


@pytest.mark.parametrize(("field", "energy"), [(1.0, 4.0), (0.0, 5.0)])
def test_one_spin_stops_once_it_has_collapsed(field, energy):
    problem = Problem.from_terms(1, fields=field, offset=5)
    outcome = solve(problem, evae, **TINY | {"steps": 500, "stages": 100})
    assert outcome.energy == energy
    assert outcome.result.metrics["steps"] < 100
    assert "training_delta_over_sigma" not in outcome.result.metrics


def test_the_result_is_the_decoders_signs_and_never_a_training_state(monkeypatch):
    def constant(network, codes):
        return torch.tanh(0 * network.decoder(codes.to(network.precision)) - 0.1)

    monkeypatch.setattr(Autoencoder, "decode", constant)
    outcome = solve(ICE, evae, **TINY)
    assert (outcome.state == -1).all() and (outcome.result.states == -1).all()


def test_sets_are_distinct_and_scores_are_against_the_training_set(datasets):
    outcome = solve(ICE, evae, **TINY)
    (data,), metrics = datasets, outcome.result.metrics
    sets = [data.training.spins, data.validation.spins, data.test.spins]
    assert [len(spins) for spins in sets] == [120, 40, 40]
    assert len(np.unique(np.concatenate(sets), axis=0)) == 200
    energies = plain_energies(ICE, data.training.spins)
    assert metrics["training_best_energy_per_spin"] == pytest.approx(energies.min() / 60)
    score = (energies.mean() - outcome.energy) / energies.std()
    assert metrics["training_delta_over_sigma"] == pytest.approx(score)
    samples = outcome.result.tables["samples"]
    last = samples["energy_per_spin"][samples["stage"] == 2]
    assert last == pytest.approx(plain_energies(ICE, outcome.result.states) / 60)


def test_seeds_and_schedules_share_one_data_set(tmp_path, monkeypatch, datasets):
    first = run_in(context := SimulatedContext(scratch=tmp_path))
    run_in(context, data_seed=1)
    monkeypatch.setattr(dataset, "Annealer", pytest.fail)
    context.seed = 2**32
    second = run_in(context, beta=0.01, beta_end=1.0)
    assert list(second.tables["stages"]["beta"]) == pytest.approx([0.01, 0.1, 1])
    assert (first.states != second.states).any()
    spins = [data.training.spins for data in datasets]
    assert (spins[0] == spins[2]).all() and (spins[0] != spins[1]).any()


RESUMABLE = {"steps": 8, "stages": 2, "checkpoint_seconds": 0}


def killed_run(folder, monkeypatch, step):
    context = SimulatedContext(scratch=folder)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_step(patch, lambda trainer: context.charge(1000))
        before_step(patch, kill_at(step))
        run_in(context, **RESUMABLE)


@pytest.mark.parametrize("killed_at", [3, 7])
def test_a_killed_run_resumes_to_the_same_result_and_is_charged(tmp_path, monkeypatch, killed_at):
    whole = run_in(SimulatedContext(scratch=tmp_path), steps=8, stages=2)
    killed_run(tmp_path, monkeypatch, killed_at)
    resumed = run_in(context := SimulatedContext(scratch=tmp_path), **RESUMABLE)
    assert context.notes == [f"evae: resumed from a checkpoint at step {killed_at}"]
    assert context.now == 1000 * killed_at
    assert (resumed.states == whole.states).all() and resumed.metrics == whole.metrics
    for column in "steps", "validation_kl":
        assert (resumed.tables["stages"][column] == whole.tables["stages"][column]).all()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:900_000] + bytes(4096) + data[904_096:],
    ],
    ids=["empty", "cut off", "a page lost"],
)
def test_a_damaged_checkpoint_costs_only_its_work(tmp_path, monkeypatch, damage):
    whole = run_in(SimulatedContext(scratch=tmp_path), steps=8, stages=2)
    killed_run(tmp_path, monkeypatch, 2)
    (checkpoint,) = tmp_path.glob("*.pt")
    checkpoint.write_bytes(damage(checkpoint.read_bytes()))
    again = run_in(context := SimulatedContext(scratch=tmp_path), steps=8, stages=2)
    assert (again.states == whole.states).all() and not context.notes


def test_a_checkpoint_that_cannot_be_written_does_not_cost_the_run(tmp_path):
    (tmp_path / "file").touch()
    assert run_in(SimulatedContext(scratch=tmp_path / "file"), **RESUMABLE).metrics["steps"] == 8


def test_a_long_run_soon_gives_an_estimate(tmp_path, monkeypatch):
    context = SimulatedContext(scratch=tmp_path)
    before_step(monkeypatch, lambda trainer: context.charge(1))
    before_step(monkeypatch, kill_at(6))
    with pytest.raises(KeyboardInterrupt):
        run_in(context, steps=36_000)
    assert context.notes == ["evae: training takes about 10:00:00 (h:m:s)"]


@pytest.mark.parametrize("steps", [None, 10**4])
def test_the_schedule_is_fitted_to_a_time_limit(tmp_path, monkeypatch, steps):
    context = SimulatedContext(200, scratch=tmp_path)
    before_step(monkeypatch, lambda trainer: context.charge(10))
    stages = run_in(context, steps=steps, stages=4, gamma_end=3).tables["stages"]
    assert list(stages["steps"]) == [5, 10, 15, 20]
    assert stages["gamma"][-1] == 3


def test_a_limit_too_short_for_a_few_steps_is_declined_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(course, "Autoencoder", pytest.fail)
    for problem in penrose2(n=10_000), random_problem(1800, seed=0, density=1):
        with pytest.raises(Declined, match=r"give a time limit of \d s"):
            evae.function(problem, EvaeParams(device="cpu"), SimulatedContext(1, scratch=tmp_path))


def test_a_short_limit_on_the_papers_patches_is_fitted_and_not_declined():
    fitted = course.fit_to_limit(penrose2(n=2150), EvaeParams(), SimulatedContext(0.25), gpu=False)
    assert fitted.samples < EvaeParams().samples


def test_a_time_limit_lowers_the_work_that_cannot_be_cut_short():
    problem, asked = penrose2(n=5000), EvaeParams()
    short, long = (
        course.fit_to_limit(problem, asked, SimulatedContext(limit=limit), gpu=False)
        for limit in (2, 1000)
    )
    assert short.samples < asked.samples / 2 and short.sweeps < asked.sweeps / 2
    assert long == asked


def test_a_pruned_run_ends_at_that_stage(tmp_path):
    context = SimulatedContext(scratch=tmp_path)
    context.stage = lambda index: setattr(context, "stop_at", 0) if index == 1 else None
    assert run_in(context).tables["stages"]["stage"].tolist() == [0, 1]


def test_each_seed_names_its_own_output_only_if_asked_to():
    assert EvaeParams().outputs(1) == []
    assert EvaeParams(save="net.pt").outputs(1) == [Path("net.pt")]
    assert EvaeParams(save="net{seed}.pt").outputs(12) == [Path("net12.pt")]


def test_no_runs_weights_are_lost_to_anothers(tmp_path):
    path, written = tmp_path / "net.pt", []
    for problem, seed, steps in (ICE, 0, 9), (ICE, 1, 9), (ICE, 1, 6), (penrose2(n=65), 1, 6):
        solve(problem, evae, seed=seed, save=str(path), **TINY | {"steps": steps})
        written.append(path.read_bytes())
    same = solve(problem, evae, seed=seed, save=str(path), **TINY | {"steps": steps})
    assert len(set(written)) == 4 and not any("kept" in note for note in same.result.notes)
    assert sorted(each.read_bytes() for each in tmp_path.glob("net*.pt")) == sorted(written)


def test_weights_in_the_first_releases_layout_load(tmp_path):
    shapes = {}
    for half, widths in (
        ("encoder", [60, 512, 384, 256, 256]),
        ("decoder", [128, 256, 384, 512, 60]),
    ):
        shapes |= {f"{half}.weight": widths[:-3:-1], f"{half}.bias": [widths[-1], 1]}
        for layer, (inputs, outputs) in enumerate(pairwise(widths[:-1])):
            name = f"{half}.hidden.{layer}"
            shapes |= {f"{name}.weight": [outputs, inputs]}
            shapes |= {f"{name}.gain": [outputs], f"{name}.shift": [outputs]}
    tensors = {name: torch.zeros(shape) for name, shape in shapes.items()}
    tensors["decoder.bias"][::2] = -1
    saved = {"format": "isingbench evae weights 1", "model_hash": ICE.model_hash, "n_spins": 60}
    torch.save(saved | {"leak": 0.6, "weights": tensors}, tmp_path / "old.pt")
    assert solve(ICE, evae, weights=tmp_path / "old.pt", samples=1).state.tolist() == [-1, 1] * 30


def test_saved_weights_decode_as_the_trained_network_did(tmp_path, monkeypatch):
    networks, save = [], course.weights.save
    monkeypatch.setattr(course.weights, "save", lambda *a: networks.append(a[1]) or save(*a))
    solve(ICE, evae, seed=7, save=str(tmp_path / "net{seed}.pt"), leak=0.1, **TINY)
    again = solve(ICE, evae, seed=1, weights=tmp_path / "net7.pt", samples=5, device="cpu")
    expected = networks[0].sample(5, torch.Generator().manual_seed(1))[:5]
    assert (again.result.states == expected).all()
    assert not evae.ranked(EvaeParams(weights=tmp_path / "net7.pt"))
    with pytest.raises(Declined, match="trained on 60 spins, not 65"):
        solve(penrose2(n=65), evae, weights=tmp_path / "net7.pt")


def test_a_pickled_object_is_refused_and_not_run(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"weights": Toucher()}, tmp_path / "other.pt")
    with pytest.raises(Declined, match="does not hold evae weights"):
        solve(ICE, evae, weights=tmp_path / "other.pt")
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(("name", "reason"), [("mine.pt", "overwritten"), ("no/a.pt", "folder")])
def test_a_bad_destination_is_refused_before_training(tmp_path, monkeypatch, name, reason):
    (tmp_path / "mine.pt").write_text("precious")
    before_step(monkeypatch, pytest.fail)
    with pytest.raises(Declined, match=reason):
        solve(ICE, evae, save=str(tmp_path / name), **TINY)
    assert (tmp_path / "mine.pt").read_text() == "precious"


def test_sizes_past_the_limits_are_declined():
    with pytest.raises(Declined, match="at most 50,000 spins"):
        solve(Problem.from_terms(50_001), evae)
    with pytest.raises(Declined, match="states=200000"):
        solve(Problem.from_terms(10_000), evae, states=10**6)


@pytest.mark.parametrize("until_collapse", [True, False])
def test_with_no_budget_given_it_goes_past_the_schedule_to_collapse(monkeypatch, until_collapse):
    monkeypatch.setattr(course, "default_steps", lambda params, n_spins: 90)
    values = TINY | {"steps": None, "gamma_end": 0.1, "until_collapse": until_collapse}
    stages = solve(penrose2(n=20), evae, **values | {"learning_rate": 0.01}).result.tables["stages"]
    assert stages["gamma"][2] == 0.1
    assert (len(stages["gamma"]) > 3) == until_collapse
    assert (np.diff(stages["gamma"]) > 0).all()
    assert stages["collapsed"].tolist() == [False] * (len(stages["gamma"]) - 1) + [until_collapse]
