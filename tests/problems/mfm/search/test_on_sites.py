import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from isingbench.problems.ice.charges import complete
from isingbench.problems.lattices.square_designs import santa_fe_geometry, shakti_geometry
from isingbench.problems.mfm.pipeline import read
from isingbench.problems.mfm.scan import Scan
from tests.problems.mfm.accuracy import invented, random_scan, score
from tests.problems.mfm.samples import assert_read_exactly, ice, patch

EXPORT = {"flatten": 3, "clip": 0.05, "jpeg": 75, "bands": 1, "band_noise": 0.3}


@pytest.mark.parametrize("lattice", ["honeycomb", "square", "santa-fe"])
def test_fat_bars_along_the_lines_survive_an_instruments_export(lattice):
    simulated = ice(lattice, pixels=200, bar_length=0.88, bar_width=0.3, tip_width=0.1, **EXPORT)
    assert_read_exactly(read(simulated.scan), simulated)


def test_repeated_gaps_are_designed_and_their_vertices_count():
    geometry = santa_fe_geometry(4)
    simulated = patch(geometry, pixels=240, pitch_px=13, missing=0.02, dust=4, flatten=2, seed=3)
    reading = read(simulated.scan)
    assert score(reading, simulated.truth()).lost == invented(reading, simulated) == 0
    absent = simulated.centres_px[~simulated.present]
    assert 0 < len(reading.missing_px) <= len(absent)
    assert KDTree(absent).query(reading.missing_px)[0].max() < 2
    left = geometry.part(simulated.present)
    counted = reading.vertices.coordination[reading.vertices.complete]
    assert sorted(counted) == sorted(left.coordination()[complete(left)])
    assert set(counted) == {2, 3, 4}


def test_gaps_are_seen_to_repeat_in_a_small_view_and_vacancies_are_not():
    assert len(read(ice("santa-fe", pixels=130).scan).missing_px) == 0
    reading = read(ice("square", pixels=160, missing=0.2).scan)
    assert set(reading.vertices.coordination[reading.vertices.complete]) == {4}


def test_a_long_island_is_one_island():
    geometry = shakti_geometry(5)
    simulated = patch(geometry, pixels=200, pitch_px=14, bar_length=0.88, rotation=20)
    reading = read(simulated.scan)
    assert_read_exactly(reading, simulated)
    assert sorted(reading.geometry.moments) == sorted(geometry.moments)
    assert sorted(reading.vertices.coordination) == sorted(geometry.coordination())


@pytest.mark.parametrize("seed", [0, 1])
def test_dust_neither_hides_an_island_nor_fills_a_gap(seed):
    simulated = ice(pixels=256, pitch_px=16, dust=20, missing=0.03, drift=0.05, seed=seed)
    reading = read(simulated.scan)
    assert score(reading, simulated.truth()).lost == invented(reading, simulated) == 0


@pytest.mark.parametrize("seed", [151430403, 151430421, 7099, 151430438, 669775870])
def test_a_speck_beside_the_array_or_on_a_vacancy_is_no_island(seed):
    simulated = random_scan(seed)
    reading = read(simulated.scan)
    assert score(reading, simulated.truth()).lost == invented(reading, simulated) == 0


@pytest.mark.parametrize("lattice", ["honeycomb", "santa-fe"])
def test_a_phase_is_read_alone(lattice):
    simulated = ice(lattice, pixels=200, rotation=8, substrate=0.05, crosstalk=0.2, flatten=1)
    reading = read(Scan(simulated.scan.phase, simulated.scan.phase))
    assert_read_exactly(reading, simulated)
    assert reading.offset_px is None


def test_an_island_with_weak_poles_is_kept_and_doubted():
    simulated, opposite = (ice(pixels=200, seed=seed, scan_lines=0, tilt=0) for seed in (0, 1))
    # Where two states differ, their mean is an island that switched while it was scanned.
    mixed = np.indices((200, 200))[1] > 150
    phase = np.where(
        mixed, 0.65 * simulated.scan.phase + 0.35 * opposite.scan.phase, simulated.scan.phase
    )
    reading = read(Scan(simulated.scan.height, phase))
    assert score(reading, simulated.truth()).lost == 0
    islands = KDTree(simulated.centres_px).query(reading.positions_px)[1]
    differs = (simulated.moments * opposite.moments).sum(axis=1)[islands] < 0
    x = reading.positions_px[:, 0]
    assert reading.confidences[differs & (x > 160)].max() < 0.95
    assert np.median(reading.confidences[x < 100]) > 0.999


def test_a_blunt_tip_loses_no_island_whose_poles_are_clear():
    simulated = ice("santa-fe", pixels=240, pitch_px=13, bar_length=0.78, bar_width=0.35, tilt=0)
    height = ndimage.grey_dilation(simulated.scan.height, (1, 5))
    height -= height.mean(axis=1, keepdims=True)
    height = np.clip(height, *np.quantile(height, [0.12, 0.8]))
    assert_read_exactly(read(Scan(height, simulated.scan.phase)), simulated)


def test_a_phase_alone_invents_no_island_in_the_stripes_and_dust_beside_the_array():
    shape = {"bar_length": 0.75, "bar_width": 0.17, "lift": 0.24}
    flaws = {"flatten": 2, "clip": 0.06, "substrate": 0.15, "dust": 2, "noise": 0.06}
    simulated = ice("pinwheel", "saturated", pixels=220, pitch_px=16, **shape, **flaws)
    reading = read(Scan(simulated.scan.phase, simulated.scan.phase))
    assert invented(reading, simulated) == 0
    assert score(reading, simulated.truth()).right.sum() > 0.98 * simulated.inside.sum()
