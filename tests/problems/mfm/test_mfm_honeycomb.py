import numpy as np
import pytest
from scipy.spatial import KDTree

from isingbench.problems.lattices.mfm_honeycomb import (
    mfm_honeycomb,
    remake_table,
    simulated_scan,
    table_path,
)
from isingbench.problems.mfm.island_table import read_island_table

STATES = ["saturated", "relaxed"]


@pytest.mark.parametrize("state", STATES)
def test_the_shipped_table_is_the_simulations_truth(state):
    shipped, simulated = read_island_table(table_path(state)), simulated_scan(state)
    distances, islands = KDTree(simulated.centres_px).query(shipped.positions_px)
    assert distances.max() < 2 and simulated.present[islands].all()
    assert np.isin(simulated.truth()["index"], islands).mean() > 0.995
    assert ((shipped.directions_px * simulated.moments[islands]).sum(axis=1) > 0.9).mean() > 0.995
    assert "simulated" in table_path(state).read_text().splitlines()[0]


def test_the_reader_remakes_the_shipped_state(tmp_path):
    remake_table("relaxed", tmp_path / "table.csv")
    shipped, remade = map(read_island_table, (table_path("relaxed"), tmp_path / "table.csv"))
    distances, islands = KDTree(remade.positions_px).query(shipped.positions_px)
    same = (shipped.directions_px * remade.directions_px[islands]).sum(axis=1) > 0.9
    assert (same & (distances < 2)).mean() > 0.995


def test_both_states_lie_on_one_ideal_honeycomb():
    saturated, relaxed = (mfm_honeycomb(state=state) for state in STATES)
    assert saturated.model_hash == relaxed.model_hash == "21c8f864f77636ee96816c8a6447dbb7"
    # Two dipoles at 120 degrees, sqrt(3) / 2 apart.
    assert np.allclose(abs(saturated.couplings), 1.75 / (3**0.5 / 2) ** 3, rtol=1e-12)
    assert "simulated" in mfm_honeycomb.summary
    strong, weak = (p.measured_state @ p.geometry.axes / p.n_spins for p in (saturated, relaxed))
    # Saturation gives 2/3, and the 5% of pinned islands take a tenth of that.
    assert np.hypot(*strong) == pytest.approx(0.6, abs=0.04) and strong[0] < 0
    assert np.hypot(*weak) < 0.2
