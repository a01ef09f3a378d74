"""Sweeps in bit operations, held against exact distributions and the general kernels."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from isingbench import load_problem, solve
from isingbench.bench.results.baseline import protocol
from isingbench.problems.model import Problem
from isingbench.solvers.annealing import anneal, packed, sa, start_temperature
from isingbench.solvers.annealing.groups import count_bonds, plan_groups
from isingbench.solvers.kernels.replicas import prepare
from tests.markov import after_metropolis, boltzmann, p_value
from tests.oracles import plain_energies, whole_problem
from tests.solvers.simulated_time import SimulatedContext, charge_sweeps

GLASS = load_problem("spin-glass:L=16,couplings=pm1")


def packing(problem):
    model = prepare(problem)
    return packed.pack_by(model, plan_groups(model.rows, count_bonds(problem, model.rows.unit)))


def sweep(block, temperatures):
    block._sweep_all_lanes(np.array(temperatures, float), np.ones(64), False)


def copies(problem, count):
    pairs = problem.pairs + problem.n_spins * np.arange(count)[:, None, None]
    couplings, fields = np.tile(problem.couplings, count), np.tile(problem.fields, count)
    return Problem.from_terms(len(fields), pairs.reshape(-1, 2), couplings, fields=fields)


def sample(problem, sweeps, reads, **options):
    cooling = {"t_start": start_temperature(problem), "t_end": 0, "schedule": "linear", "seed": 0}
    return anneal(problem, sweeps=sweeps, reads=reads, **cooling | options)


@pytest.fixture
def calls(monkeypatch):
    made, kernel = [], packed._sweep_packed
    monkeypatch.setattr(packed, "_sweep_packed", lambda *a: made.append(1) or kernel(*a))
    return made


@pytest.mark.parametrize(
    ("problem", "temperatures"),
    [
        (whole_problem(7, 3, seed=0), [3, 2, 1]),
        (whole_problem(7, 3, seed=1, field=1), [2, 1, 0]),
        (load_problem("spin-glass:L=3,couplings=pm1"), [4, 2]),
        (whole_problem(7, 20, seed=2, largest=5, field=3), [20, 10]),
        (whole_problem(6, 20, seed=3, largest=60, field=40), [150, 80]),
        (Problem.from_terms(5, fields=[0, 0.3, -0.6, 1.2, 2.1]), [2, 1.5]),
    ],
    ids=["mixed degrees", "fields", "even degrees", "int8", "int16", "free"],
)
def test_a_short_anneal_has_the_exact_distribution_of_its_markov_chain(problem, temperatures):
    many, states = packing(copies(problem, 101)), []
    for seed in np.random.SeedSequence(0).spawn(30):
        sweep(block := packed.PackedBlock(many, seed, 64), temperatures)
        states.append(block.states().reshape(-1, problem.n_spins))
    states = np.concatenate(states)
    assert p_value(states, after_metropolis(problem, temperatures)) > 1e-3
    assert p_value(states, after_metropolis(problem, 1.05 * np.array(temperatures))) < 1e-3


@pytest.mark.parametrize(
    ("degree", "largest", "field"), [(0, 1, 0), (1, 1, 0), (5, 1, 1), (40, 1, 0), (9, 900, 5000)]
)
def test_sweeps_at_zero_match_a_plain_loop_in_site_order(degree, largest, field):
    problem = whole_problem(150, degree, 0, largest, field)
    block = packed.PackedBlock(packing(problem), np.random.SeedSequence(0), 64)
    matrix = problem.adjacency.toarray()
    for _ in range(2):
        expected = block.states().astype(float)
        for site in [*range(150)] * 2:
            fields = expected @ matrix[site] + problem.fields[site]
            expected[expected[:, site] * fields >= 0, site] *= -1
        sweep(block, [0])
        sweep(block, [0])
        assert (block.states() == expected).all()
        assert block.energies() == pytest.approx(plain_energies(problem, expected))
        block.words[::3] = 0  # a change in place must reach the next sweep


def test_replicas_and_sites_draw_independently():
    """A sweep at T = 0 turns all spins down. The next turns each up with probability 1/2."""
    free, spins = packing(Problem.from_terms(4096, fields=np.log(2) / 2)), []
    for seed in np.random.SeedSequence(0).spawn(3):
        sweep(block := packed.PackedBlock(free, seed, 64), [0, 1])
        spins.append(block.states().astype(float))
    for table in (np.concatenate(spins), np.concatenate(spins).reshape(-1, 128).T):
        scores = (table @ table.T)[np.triu_indices(len(table), 1)] / np.sqrt(table.shape[1])
        assert np.abs(scores).max() < 5.5  # one chance in 1,000, over all 26,000 pairs
        assert scores.std() == pytest.approx(1, abs=0.03)


def test_reads_of_a_block_are_no_more_alike_than_reads_of_different_blocks(calls):
    """Replicas that shared random numbers would coalesce, and their energies would correlate."""
    states = sample(GLASS, 100, 64 * 400).reshape(400, 64, -1)
    energies = GLASS.energies(states.reshape(-1, 256)).reshape(400, 64)
    assert calls
    # A correlation of 0.004 between a block's reads would give 1.25.
    assert 64 * energies.mean(1).var() / energies.var() == pytest.approx(1, abs=0.22)
    within = (states[:, 1:] * states[:, :-1]).mean(2) ** 2
    between = (states[1:] * states[:-1]).mean(2) ** 2
    assert within.mean() == pytest.approx(between.mean(), rel=0.04)


@pytest.mark.parametrize("problem", [GLASS, whole_problem(600, 5, 0, field=1)], ids=["2D", "5"])
def test_final_energies_are_distributed_as_the_general_kernels(problem, calls):
    general = problem.energies(sample(problem, 100, 8192, packed=False))
    assert not calls
    ours, shorter = (problem.energies(sample(problem, sweeps, 8192)) for sweeps in (100, 80))
    assert calls
    assert ks_2samp(ours, general).pvalue > 0.01 > 1e-6 > ks_2samp(shorter, general).pvalue


def test_a_seed_gives_the_same_states_on_any_number_of_threads(calls):
    assert (sample(GLASS, 400, 194) == sample(GLASS, 400, 194, threads=3)).all() and calls


def test_sa_fills_a_time_limit_with_packed_sweeps(monkeypatch, calls):
    swept = charge_sweeps(monkeypatch, context := SimulatedContext(limit=0.1), 1e-5)
    assert len(context.run(sa, GLASS).states) == 64
    assert 0.09 < context.now <= 0.1 and swept[-1] == 0 and calls


def test_a_limit_too_short_to_lay_the_groups_out_keeps_the_general_kernels(calls):
    assert len(SimulatedContext(limit=1e-4).run(sa, GLASS, sweeps=1000).states) == 64
    assert not calls


def test_a_constant_temperature_keeps_the_heat_bath():
    ring = Problem.from_terms(4, [(0, 1), (1, 2), (2, 3), (0, 3)], [1, 1, 1, 1])
    states = sample(copies(ring, 200), 500, 64, t_start=2, t_end=2).reshape(-1, 4)
    assert p_value(states, boltzmann(ring, 2)) > 1e-3


@pytest.mark.parametrize(
    ("problem", "spec"),
    [
        (load_problem("spin-glass:L=16"), "sa:sweeps=500"),
        (whole_problem(300, 60, 0), "sa:sweeps=500"),
        (whole_problem(300, 4, 0, largest=100), "sa:sweeps=500"),
        (whole_problem(12, 3, 0), "sa"),
        (GLASS, "sa:sweeps=5"),
        (GLASS, "sa:reads=1"),
        (GLASS, protocol),
    ],
    ids=["Gaussian", "dense", "large terms", "tiny", "short", "one read", "baseline"],
)
def test_other_runs_touch_none_of_its_kernels(monkeypatch, problem, spec):
    monkeypatch.setattr(packed, "plan_groups", pytest.fail)
    assert solve(problem, spec).energy < 0
