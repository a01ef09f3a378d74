"""Tc with the default settings against known values, and how often error bars cover them.

Run with -s to see the figures.
"""

import itertools
import time

import numpy as np
import pytest
from scipy.optimize import brentq

from isingbench import solve

KNOWN = {
    "ising:L=32": 2.269185,
    "ising:L=32,J=-1": 2.269185,
    "ising:L=32,Jy=0.5": 1.641018,
    "ising:L=32,lattice=kagome": 2.143319,
    "ising:L=32,boundary=open": 2.269185,
    "ising:L=16,dim=3": 4.511523,
    "square-ice:L=16,boundary=periodic": 6.1825,
}


def errors_and_bars(problem, solver, tc, seeds):
    """Both relative to `tc`."""
    start = time.process_time()
    results = [solve(problem, solver, seed=seed).result for seed in range(seeds)]
    errors, bars = np.array([(each.tc / tc - 1, each.tc_error / tc) for each in results]).T
    print(
        f"\n{solver} on {problem}: RMS error {np.sqrt(np.mean(errors**2)):.3%}, median bar "
        f"{np.median(bars):.3%}, {np.mean(abs(errors) < 2 * bars):.0%} covered, "
        f"{(time.process_time() - start) / seeds:.1f} s"
    )
    return errors, bars


@pytest.mark.parametrize("problem", KNOWN)
@pytest.mark.parametrize(("solver", "tolerance"), [("binder", 1e-3), ("classifier", 3e-3)])
def test_the_defaults_are_accurate(problem, solver, tolerance):
    assert abs(errors_and_bars(problem, solver, KNOWN[problem], 2)[0]).max() < tolerance


@pytest.mark.parametrize("problem", KNOWN)
@pytest.mark.parametrize("solver", ["binder:samples=5e4", "classifier:samples=2e4"])
def test_two_error_bars_cover(problem, solver):
    errors, bars = errors_and_bars(problem, f"{solver},temperatures=0", KNOWN[problem], 40)
    assert np.mean(abs(errors) < 2 * bars) >= 0.85


@pytest.mark.parametrize(
    ("problem", "tc"), [("spin-glass:L=8,dim=3,couplings=pm1", 1.10), ("sk:n=64", 1)]
)
def test_a_glass_orders_near_its_published_tc(problem, tc):
    (error,), (bar,) = errors_and_bars(problem, "binder", tc, 1)
    assert abs(error) < 2 * bar < 0.4


def scaled_gap(width, temperature):
    """Width over correlation length, on a cylinder of square ice that runs along a diagonal."""
    pairs = list(itertools.product((1, -1), repeat=2))
    energies = [
        [2 * (a * d + b * c) - 18**0.5 * (a + d) * (b + c) for c, d in pairs] for a, b in pairs
    ]
    vertex, logs = np.exp(-np.array(energies) / temperature), []
    for parity in 1, -1:
        vector = np.zeros(2**width)
        vector[[0, -1]] = 1, parity
        for _ in range(8 * width):
            for _ in range(width // 2):
                vector = (vertex @ vector.reshape(4, -1)).T.ravel()
            vector = vector.reshape(2, -1).T.ravel()
            vector = (vector + parity * vector[::-1]) / 2
            vector /= (growth := np.linalg.norm(vector))
        logs.append(np.log(growth))
    return width * (logs[0] - logs[1])


def test_transfer_matrices_give_the_tc_of_square_ice():
    """Gaps of neighbouring widths cross at Tc, but for terms in width^-3 and width^-5."""
    widths = np.array([10, 12, 14])
    tcs = [brentq(lambda t, n=n: scaled_gap(n, t) - scaled_gap(n + 2, t), 6, 6.4) for n in widths]
    tc = np.linalg.solve((widths[:, None] + 1.0) ** -np.array([0, 3, 5]), tcs)[0]
    print(f"\nsquare ice: {tc:.4f}")
    assert tc == pytest.approx(KNOWN["square-ice:L=16,boundary=periodic"], abs=1e-3)
