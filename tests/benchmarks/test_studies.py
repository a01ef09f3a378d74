"""How often `bench scaling`, `bench compare` and the ranks are right, on simulated solvers."""

import numpy as np
import pytest

from isingbench.bench.results.counted import counted_runs
from isingbench.bench.results.duel import duel
from isingbench.bench.results.leaderboard import summarise
from isingbench.store.folder import Store
from tests.bench.statistics.simulated import SOLVERS, exponents, mean_times, store_runs
from tests.bench.statistics.test_ranks import ENERGIES, ranks

TRIALS = 200


@pytest.mark.parametrize("name", SOLVERS)
def test_exponents(name, capsys):
    for design in [(1, 10, 0), (10, 5, 0.5), (10, 20, 0.5)]:
        value, low, high = exponents(name, *design, trials=TRIALS // 2)
        covered = np.mean((low <= 1) & (high >= 1))
        with capsys.disabled():
            print(f"\n{name} {design}: {covered:.0%}, x{np.median(value):.2f}", end="")
            print(f" ±{np.median(high - low) / 2:.0%}", end="")
        assert covered >= 0.9


@pytest.mark.parametrize("name", list(SOLVERS)[:4])
@pytest.mark.parametrize(("instances", "seeds"), [(1, 20), (4, 5), (20, 5)])
def test_copies_of_a_solver_rarely_differ(name, instances, seeds, store, capsys):
    random, trials = np.random.default_rng(instances), TRIALS * (4 if instances == 1 else 1)
    made = [
        (copy, 20 + trial, instance, SOLVERS[name](random, mean, seeds)[0])
        for trial in range(trials)
        for instance, mean in enumerate(mean_times(random, 60, instances, 0.5))
        for copy in "ab"
    ]
    store_runs(store, made)
    runs = counted_runs(store=Store(store))
    by_trial = zip(summarise(runs).groupby("size"), runs.groupby("size"), strict=True)
    found = [
        duel(*(rows[rows["solver"] == copy] for copy in "ab"), theirs)
        for (_, rows), (_, theirs) in by_trial
    ]
    differ = np.mean([each["p_value"] < 0.05 for each in found])
    missed = np.mean([each["speedup_low"] > 1 or each["speedup_high"] < 1 for each in found])
    with capsys.disabled():
        print(
            f"\n{name}, {instances} x {seeds}: {differ:.1%} differ, {missed:.1%} exclude 1", end=""
        )
    assert max(differ, missed) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / trials)


def test_ranks(capsys):
    random = np.random.default_rng(0)

    def rate(event, energies, shape, slowness=1):
        tables = (
            ranks(energies(random, shape), slowness * random.exponential(size=shape))
            for _ in range(2 * TRIALS)
        )
        return np.mean(list(map(event, tables)))

    shapes = [(2, 5), (8, 5), (50, 5), (8, 20)]
    splits = [rate(lambda t: t.max() > 1, kind, s) for kind in ENERGIES.values() for s in shapes]
    same, slower = ENERGIES["always the same"], np.array([[1], [10]])
    power = [rate(lambda t: t[1] > 1, same, (2, seeds), slower) for seeds in (5, 20)]
    with capsys.disabled():
        print(f"\nsplit: {np.mean(splits):.1%}, at worst {max(splits):.1%}; power: {power}")
    assert np.mean(splits) < 0.05
