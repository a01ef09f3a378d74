import numpy as np
import pytest
from scipy.special import expit

from isingbench import InputError, Problem, load_problem, solve
from isingbench.problems.model import Lattice
from isingbench.solvers.classifier.crossover import half_crossing, interpolation_error
from isingbench.solvers.classifier.data import read_configurations
from isingbench.solvers.sampling.chain import Chain

TEMPERATURES = np.linspace(1.5, 3.5, 9)


@pytest.fixture(scope="module")
def arrays():
    chains = [Chain(Lattice("square", 12), at, 0) for at in TEMPERATURES]
    states = np.concatenate([chain.independent_states(100) for chain in chains])
    return {"states": states, "temperature": TEMPERATURES.repeat(100)}


def saved(tmp_path, **arrays):
    np.savez(path := tmp_path / "mine.npz", **arrays)
    return path


def test_a_users_configurations_give_a_crossover_near_tc(arrays, tmp_path):
    result = solve("ising:L=12", "classifier", data=saved(tmp_path, **arrays)).result
    assert result.tc is None and result.metrics["inputs"] == "spins"
    assert result.metrics["crossover_temperature"] == pytest.approx(2.4, abs=0.2)
    assert result.tables["confidence"]["temperature"] == pytest.approx(TEMPERATURES)


def test_it_is_the_data_that_count_and_not_the_problem(arrays, tmp_path):
    hotter = saved(tmp_path, states=arrays["states"], temperature=100 * arrays["temperature"])
    result = solve("spin-glass:L=12", "classifier:networks=1", data=hotter).result
    assert result.metrics["crossover_temperature"] == pytest.approx(240, abs=25)


def test_shuffled_images_of_zeros_and_ones_read_like_plain_states(arrays, tmp_path):
    plain = read_configurations(saved(tmp_path, **arrays), 144)
    order = np.arange(900).reshape(9, 100)[::-1].T.ravel()
    images = (arrays["states"][order] > 0).reshape(-1, 12, 12).astype(np.float32)
    path = saved(tmp_path, states=images, temperature=arrays["temperature"][order, None])
    other = read_configurations(path, 144)
    assert np.array_equal(plain.states, other.states)
    assert np.array_equal(plain.temperatures, other.temperatures)


def test_states_that_are_marked_as_not_equilibrated_are_left_out(arrays, tmp_path):
    given = read_configurations(saved(tmp_path, **arrays, equilibrated=np.arange(900) >= 200), 144)
    assert given.temperatures == pytest.approx(TEMPERATURES[2:])
    assert np.array_equal(np.vstack(given.states), arrays["states"][200:])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda s, t: {"states": s}, "lacks"),
        (lambda s, t: {"states": s[:, 1:], "temperature": t}, "143 spins"),
        (lambda s, t: {"states": s, "temperature": t[1:]}, "one temperature for each"),
        (lambda s, t: {"states": 2 * s, "temperature": t}, "not all"),
        (lambda s, t: {"states": s * (t > 2)[:, None], "temperature": t}, "not all"),
        (lambda s, t: {"states": np.where(s > 0, 1, np.nan), "temperature": t}, "not all"),
        (lambda s, t: {"states": s, "temperature": t - 2}, "positive"),
        (lambda s, t: {"states": s, "temperature": 0 * t + 1}, "too few"),
        (lambda s, t: {"states": s, "temperature": t, "equilibrated": t[:5] > 0}, "true or false"),
        (lambda s, t: {"states": s.astype(object), "temperature": t}, "no .npz file of numbers"),
    ],
)
def test_a_bad_file_is_refused_with_its_fault(arrays, tmp_path, change, reason):
    with pytest.raises(InputError, match=reason):
        solve("ising:L=12", "classifier", data=saved(tmp_path, **change(*arrays.values())))


def test_an_ice_is_told_from_disorder_by_its_bonds():
    result = solve(load_problem("mfm-honeycomb"), "classifier:samples=1e4,networks=2").result
    assert result.tc is None and result.metrics["inputs"] == "bonds"
    assert 2 < result.metrics["crossover_temperature"] < 8


@pytest.mark.parametrize("width", [0.002, 0.02, 0.1, 0.5])
def test_the_error_bar_allows_for_the_step_between_temperatures(width):
    errors, bars = [], []
    for truth in np.linspace(2.25, 2.5, 50):
        curve = expit((truth - TEMPERATURES) / width)
        errors.append(abs(half_crossing(TEMPERATURES, curve) - truth))
        bars.append(interpolation_error(TEMPERATURES, curve))
    assert (np.array(errors) < 2 * np.array(bars)).all()
    assert np.mean(bars) < 10 * np.mean(errors)


def test_a_sudden_fall_in_a_users_data_is_placed_no_better_than_its_step(tmp_path):
    random = np.random.default_rng(0).random((900, 144))
    states = random < np.where(TEMPERATURES < 2.26, 1, 0.5).repeat(100)[:, None]
    data = saved(tmp_path, states=states, temperature=TEMPERATURES.repeat(100))
    metrics = solve("ising:L=12", "classifier:networks=2", data=data).result.metrics
    assert abs(metrics["crossover_temperature"] - 2.26) < 2 * metrics["crossover_temperature_error"]


def test_a_finite_problem_is_sampled_closely_where_its_confidence_falls():
    lattice = load_problem("ising:L=24")
    couplings = lattice.couplings * np.linspace(0.99, 1.01, len(lattice.pairs))
    problem = Problem.from_terms(lattice.n_spins, lattice.pairs, couplings)
    result = solve(problem, "classifier:samples=1e5,networks=2").result
    curve = result.tables["confidence"]["confidence"]
    assert curve[curve >= 0.5].min() - curve[curve < 0.5].max() < 0.1
    assert result.metrics["crossover_temperature"] == pytest.approx(2.3, abs=0.1)
