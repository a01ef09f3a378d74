import numpy as np
import pytest

from isingbench import InputError, load_problem, solve
from isingbench.problems.model import Lattice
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
