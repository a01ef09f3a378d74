"""What `binder` and `classifier` must both do."""

import os
import subprocess
import sys

import numpy as np
import pytest

from isingbench import Problem, load_problem, solve
from isingbench.bench.running.sizes import sizes_of
from isingbench.problems.lattices.ising import ising
from isingbench.solvers.binder import binder
from isingbench.solvers.classifier import classifier
from isingbench.solvers.interface import Declined
from isingbench.solvers.sampling import measuring
from tests.ferromagnets import EXACT_TC
from tests.solvers import critical_families
from tests.solvers.critical_families import blume_capel_tc
from tests.solvers.simulated_time import SimulatedContext

FAMILIES = critical_families.__file__
BOTH = pytest.mark.parametrize(
    "spec", ["binder:samples=50000,temperatures=3", "classifier:samples=10000,temperatures=3"]
)


@BOTH
@pytest.mark.parametrize("kind", EXACT_TC)
def test_tc_is_found_on_every_lattice(spec, kind):
    result = solve(ising(L=21, lattice=kind, J=0.37), spec).result
    assert abs(result.tc - 0.37 * EXACT_TC[kind]) < 3 * result.tc_error < 0.012 * result.tc


@BOTH
def test_tc_is_proportional_to_any_exchange(spec):
    plain, tiny = (solve(ising(L=16, J=exchange), spec).result for exchange in (1, 1e-30))
    assert (tiny.tc * 1e30, tiny.tc_error * 1e30) == pytest.approx((plain.tc, plain.tc_error))


def test_a_seed_gives_the_same_result_on_any_number_of_threads():
    runs = [
        solve(ising(L=10), "binder:samples=50000,temperatures=2", seed=seed, threads=threads).result
        for seed, threads in [(4, 1), (4, 3), (5, 1)]
    ]
    assert (runs[0].tc, runs[0].tc_error) == (runs[1].tc, runs[1].tc_error)
    assert np.array_equal(*(run.tables["thermodynamics"]["energy"] for run in runs[:2]))
    assert runs[0].tc != runs[2].tc


def test_a_seed_gives_the_same_result_with_an_older_processors_libraries():
    program = """
from isingbench import load_problem, solve
for spec in "binder:samples=5e4", "classifier:samples=1e4", "classifier:preset=tutorial,networks=1":
    result = solve(load_problem("ising:L=16"), spec, temperatures=0).result
    print(result.tc, result.tc_error)
"""
    older = {"OPENBLAS_CORETYPE": "Nehalem", "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512F"}
    here, there = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | settings)
        for settings in ({}, older)
    )
    assert here == there and len(here.splitlines()) == 3


def assert_that_error_bars_cover(results, kind):
    """Honest bars pass each of these bounds 99 times in 100."""
    misses = np.array([abs(each.tc - EXACT_TC[kind]) / each.tc_error for each in results])
    for bars, claimed in (1, 0.683), (2, 0.954):
        slack = 2.5 * np.sqrt(claimed * (1 - claimed) / len(results))
        assert np.mean(misses < bars) > claimed - slack
    assert np.median(misses) > 0.4, "the bars are too wide"
    assert max(abs(each.tc / EXACT_TC[kind] - 1) for each in results) < 0.05


@pytest.mark.parametrize(
    ("spec", "size", "kind", "seeds"),
    [
        ("binder:samples=50000,max_size=8", 8, "triangular", 80),
        ("binder:samples=50000", 16, "square", 80),
        ("classifier:samples=10000", 16, "honeycomb", 40),
    ],
)
def test_error_bars_cover_the_exact_tc_as_often_as_they_claim(spec, size, kind, seeds):
    problem = ising(L=size, lattice=kind)
    results = [solve(problem, spec, seed=seed, temperatures=0).result for seed in range(seeds)]
    assert_that_error_bars_cover(results, kind)


@pytest.fixture
def timed(monkeypatch):
    """Runs a solver on a clock that only its sampling moves, at 0.3 microseconds a site."""
    advance = measuring.advance

    def run(solver, problem, time_limit, seed=0, **values):
        context = SimulatedContext(limit=time_limit, seed=seed)

        context.sizes = lambda: sizes_of(problem, None)

        def charged(tables, *rest):
            *_, spacing, _, energies, _ = rest
            context.charge(3e-7 * len(tables.degrees) * spacing * len(energies))
            advance(tables, *rest)

        monkeypatch.setattr(measuring, "advance", charged)
        result = solver.function(problem, solver.params(**values), context)
        assert context.now < time_limit + 0.02
        return result

    return run


@pytest.mark.parametrize("solver", [binder, classifier], ids=lambda solver: solver.name)
def test_error_bars_cover_under_a_short_time_limit(timed, solver):
    results = [timed(solver, ising(L=16), 0.1, seed, temperatures=0) for seed in range(40)]
    assert_that_error_bars_cover(results, "square")


@BOTH
@pytest.mark.parametrize(
    ("problem", "tc", "nu", "order"),
    [
        ("ising:L=8,dim=3", 4.511523, 0.63, "magnetisation"),
        ("ising:L=16,lattice=kagome", 2.143319, 1, "magnetisation"),
        ("ising:L=16,Jy=0.5", 1.641018, 1, "magnetisation"),
        ("ising:L=16,boundary=open", 2.269185, 1, "magnetisation"),
        ("ising:L=15,J=-1", 2.269185, 1, "staggered magnetisation"),
        ("square-ice:L=16,boundary=periodic", 6.1825, 1, "staggered magnetisation"),
    ],
)
def test_tc_and_its_exponent_are_found_on_other_families(spec, problem, tc, nu, order):
    result = solve(problem, spec).result
    assert abs(result.tc - tc) < 3 * result.tc_error < 0.05 * tc
    assert abs(result.metrics["nu"] - nu) < 3 * result.metrics["nu_error"]
    assert result.metrics["order_parameter"] == order


def test_an_exponent_that_is_named_is_used():
    result = solve("ising:L=8,dim=3", "binder:samples=5e4,temperatures=0,omega=0.83").result
    assert result.metrics["omega"] == 0.83
    assert abs(result.tc - 4.511523) < 3 * result.tc_error


@pytest.mark.parametrize(("weak", "tc"), [(0.2, 1.141558), (0.1, 0.905883)])
def test_a_very_anisotropic_lattice_is_scaled_from_sizes_that_are_wide_enough(weak, tc):
    result = solve(ising(L=16, Jy=weak), "binder:samples=5e4,temperatures=0").result
    assert result.tables["sampling"]["size"][0] >= 2.5 * np.sinh(2 / tc)
    assert abs(result.tc - tc) < 3 * result.tc_error < 0.006 * tc


@pytest.mark.parametrize("weak", [1e-4, 1e-9])
def test_a_lattice_that_is_too_anisotropic_for_its_sizes_is_undecided(weak):
    result = solve(ising(Jy=weak), "binder:samples=5e4,max_size=8").result
    assert result.metrics["verdict"] == "undecided" and "anisotropic" in result.notes[0]


@pytest.mark.parametrize("legs", [4, 12])
def test_a_strip_gets_no_tc_from_its_narrow_sizes(legs):
    result = solve(f"{FAMILIES}::strip:legs={legs}", "binder:samples=5e4").result
    assert result.tc is None and result.metrics["verdict"] == "no transition"


def test_a_first_order_transition_is_named_and_its_error_bar_covers():
    result = solve(
        f"{FAMILIES}::blume_capel", "binder:samples=5e4,temperatures=0,max_size=12"
    ).result
    assert "first-order" in result.notes[0]
    assert abs(result.tc - blume_capel_tc()) < 2 * result.tc_error < 0.1 * result.tc


def test_couplings_that_nearly_cancel_are_not_said_to_leave_no_transition():
    """Its exact Tc is 0.02 / ln 2, far under every coupling."""
    result = solve("ising:lattice=triangular,Jy=-0.99", "binder:samples=5e4").result
    assert result.metrics["verdict"] == "undecided"


def test_a_field_on_an_order_of_three_sublattices_is_not_said_to_leave_no_transition():
    with pytest.raises(Declined, match="read the specific heat from thermo"):
        solve("ising:lattice=triangular,J=-1,h=3", "binder")


def test_stripes_are_followed_by_the_overlap():
    result = solve("ising:L=16,J2=-1", "binder:samples=5e4,temperatures=0").result
    assert result.metrics["order_parameter"] == "overlap"
    assert result.tc == pytest.approx(2.08, rel=0.02)


@BOTH
@pytest.mark.parametrize(
    "problem",
    [
        "ising:J=-1,lattice=triangular",
        "ising:J=-1,lattice=kagome",
        "ising:dim=1",
        "honeycomb",
        "honeycomb:boundary=periodic",
        "spin-glass:couplings=pm1",
    ],
)
def test_a_family_with_no_transition_gets_no_tc(spec, problem):
    result = solve(problem, spec).result
    assert result.tc is None and result.notes[0].startswith("No transition")
    assert result.metrics["verdict"] == "no transition" or problem.startswith("spin-glass")


@pytest.mark.parametrize("spec", ["ising:L=8,dim=3,J=-1", "square-ice:L=8,boundary=periodic"])
def test_a_bare_copy_gets_the_result_of_its_original(spec):
    original = load_problem(spec)
    pairs = np.random.default_rng(0).permutation(original.n_spins)[original.pairs]
    copy = Problem.from_terms(original.n_spins, pairs, original.couplings.round(7), offset=3)
    first, second = (solve(each, "binder:samples=5e4,temperatures=0") for each in (spec, copy))
    assert second.result.tc == pytest.approx(first.result.tc, rel=1e-7)


@pytest.mark.parametrize("solver", ["binder", "classifier", "classifier:preset=tutorial"])
@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: ising(h=1e-9), "field"),
        (lambda: ising(J=0), "free spins"),
        (lambda: ising(L=2), "too small"),
        (lambda: ising(L=3), "too small"),
    ],
)
def test_unsuitable_problems_are_declined_with_the_reason(solver, build, reason):
    with pytest.raises(Declined, match=reason):
        solve(build(), solver)


@pytest.mark.parametrize("solver", [binder, classifier], ids=lambda solver: solver.name)
def test_a_time_limit_that_is_too_short_gives_no_number(timed, solver):
    with pytest.raises(Declined, match="time limit is too short"):
        timed(solver, ising(), 0.002)


@pytest.mark.parametrize("solver", [binder, classifier], ids=lambda solver: solver.name)
def test_a_time_limit_leaves_out_sizes_that_it_cannot_afford(timed, solver):
    result = timed(solver, ising(L=200), 1, max_size=128)
    assert abs(result.tc - EXACT_TC["square"]) < 4 * result.tc_error < 0.01
    assert "time limit allowed sizes" in result.notes[0]


def test_a_given_number_of_samples_is_kept_to_under_a_long_time_limit(timed):
    sampling = timed(binder, ising(L=12), 60, samples=50_000, temperatures=0).tables["sampling"]
    independent = sampling["measurements"] / (2 * sampling["autocorrelation_time"])
    assert independent[-1] == pytest.approx(50_000, rel=0.05)


def test_an_interrupted_run_is_not_taken_for_one_out_of_time():
    context = SimulatedContext(threads=2)
    context.sizes = lambda: sizes_of(ising(), None)
    context.progress = lambda done: setattr(context, "stop_at", 0)
    with pytest.raises(KeyboardInterrupt):
        binder.function(ising(), binder.params(samples=50_000), context)
