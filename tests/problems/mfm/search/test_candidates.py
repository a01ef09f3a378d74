import numpy as np
import pytest

from isingbench.errors import InputError
from isingbench.problems.geometry import Geometry
from isingbench.problems.lattices.ice import square_geometry
from isingbench.problems.lattices.square_designs import santa_fe_geometry
from isingbench.problems.mfm.options import Imaging, ReadOptions
from isingbench.problems.mfm.pipeline import read
from isingbench.problems.mfm.scan import Scan
from isingbench.problems.mfm.simulation import render_scan, simulate_ice
from tests.problems.mfm.accuracy import score
from tests.problems.mfm.samples import assert_read_exactly, ice, patch


def bent():
    """Square ice of 7 x 7 squares, bent into an arc."""
    square = square_geometry(7)
    x, y = square.vertices.T
    points = (y + 12.5) * np.exp(1j * x / 16)
    return Geometry.from_edges(np.column_stack([points.real, points.imag]), square.ends)


def disclination():
    """Three quarters of square ice, opened out to close around a vertex of three islands."""
    square = square_geometry(8)
    points = (square.vertices - 4) @ [1, 1j]
    angles = np.angle(points) % (2 * np.pi)
    points = np.abs(points) * np.exp(4j / 3 * angles) * 0.87
    x, y = (square.centres - 4).T
    ice = Geometry.from_edges(np.column_stack([points.real, points.imag]), square.ends)
    return ice.part((x < 0) | (y >= 0))


def as_table(geometry, path, scale=(1, 1)):
    x, y = (geometry.centres * scale).T
    dx, dy = (geometry.axes * np.sign(scale)).T
    rows = np.column_stack([x, y, np.degrees(np.arctan2(dy, dx))])
    np.savetxt(path, rows, delimiter=",", header="x_nm,y_nm,angle_deg", comments="")
    return str(path)


def test_a_bent_array_of_touching_bars_needs_no_design():
    settings = {
        "bar_length": 0.76,
        "bar_width": 0.26,
        "tip_width": 0.08,
        "flatten": 2,
        "clip": 0.03,
    }
    simulated = patch(disclination(), pixels=240, pitch_px=20, **settings)
    reading = read(simulated.scan)
    assert reading.lattice == "free"
    assert_read_exactly(reading, simulated)
    assert reading.vertices.complete.sum() == 3 * 3 * 4 + 1


def test_streaks_beside_a_bent_array_are_neither_islands_nor_missing():
    simulated = patch(disclination(), pixels=260, pitch_px=18, bar_width=0.26, flatten=1)
    height = simulated.scan.height.copy()
    for row, column, length in [(8, 10, 9), (20, 200, 13), (245, 30, 30), (250, 220, 8)]:
        height[row : row + 4, column : column + length] = np.quantile(height, 0.98)
    reading = read(Scan(height, simulated.scan.phase))
    assert_read_exactly(reading, simulated)
    assert len(reading.missing_px) == 0


@pytest.mark.parametrize(("heights", "poles"), [(0.4, 1), (1, 0.1)])
def test_a_bent_array_keeps_an_island_that_one_channel_hardly_shows(heights, poles):
    array = disclination()
    imaging = Imaging(pixels=240, pitch_px=20, bar_width=0.26, tilt=0)
    is_kept = np.arange(len(array.centres)) != np.abs(array.centres @ [1, 1j] - 1.5).argmin()
    state = np.random.default_rng(0).choice([-1, 1], len(is_kept))
    whole = render_scan(array, state, imaging)
    without = render_scan(array.part(is_kept), state[is_kept], imaging).scan
    height = heights * whole.scan.height + (1 - heights) * without.height
    phase = poles * whole.scan.phase + (1 - poles) * without.phase
    assert score(read(Scan(height, phase)), whole.truth()).lost == 0
    assert len(read(without).state) == is_kept.sum()


@pytest.mark.parametrize(("alone", "scale"), [(False, (400, -400)), (True, (400, 400))])
def test_a_labs_table_is_found_turned_scaled_mirrored_and_distorted(tmp_path, alone, scale):
    simulated = patch(bent(), pixels=240, pitch_px=18, rotation=70, drift=0.03, lift=0.12)
    scan = Scan(simulated.scan.phase, simulated.scan.phase) if alone else simulated.scan
    reading = read(scan, ReadOptions(design=as_table(bent(), tmp_path / "design.csv", scale)))
    assert_read_exactly(reading, simulated)
    # The problem has the drawing's distances, and not the scan's.
    ours, theirs = (
        np.sort(np.linalg.norm(each.centres - each.centres.mean(axis=0), axis=1))
        for each in (reading.geometry, bent())
    )
    assert ours / ours.max() == pytest.approx(theirs / theirs.max(), abs=1e-6)


def test_a_table_of_one_cell_is_repeated(tmp_path):
    two = santa_fe_geometry(2)
    cell = as_table(two.part((two.centres < 7.9).all(axis=1)), tmp_path / "cell.csv")
    simulated = ice("santa-fe", pixels=200, rotation=30)
    assert_read_exactly(read(simulated.scan, ReadOptions(design=cell)), simulated)


def test_a_design_tells_its_gaps_in_a_view_too_small_to_show_them_repeat():
    scan = ice("santa-fe", pixels=100).scan
    reading = read(scan, ReadOptions(design="santa-fe"))
    assert len(reading.missing_px) == 0
    assert set(reading.vertices.coordination[reading.vertices.complete]) == {2, 3, 4}
    with pytest.raises(InputError, match="pinwheel does not fit"):
        read(scan, ReadOptions(design="pinwheel"))


@pytest.mark.parametrize(
    ("design", "message"),
    [("santafe", "no file and no built-in ice"), ("ising:L=4", "no array of islands")],
)
def test_a_bad_design_is_named_before_the_scan_is_looked_at(design, message):
    noise = np.random.default_rng(0).random((2, 64, 64))
    with pytest.raises(InputError, match=message):
        read(Scan(*noise), ReadOptions(design=design))


def test_a_penrose_tiling_is_recognised_and_made_exact():
    settings = {"bar_length": 0.55, "bar_width": 0.13, "lift": 0.13, "drift": 0.02, "rotation": 5}
    simulated = ice("penrose", pixels=200, pitch_px=24, **settings)
    reading = read(simulated.scan)
    assert_read_exactly(reading, simulated)
    assert np.abs(reading.problem().couplings).max() == pytest.approx(37.124612, abs=1e-5)


@pytest.mark.parametrize(("spacing", "message"), [(1.73, r"explain \d+% of"), (2.2, "Y-shaped")])
def test_y_shaped_islands_are_refused(spacing, message):
    generator = np.random.default_rng(0)
    row, column = np.mgrid[-10:10, -10:10].reshape(2, -1)
    hubs = spacing * np.column_stack([column + row / 2, row * 3**0.5 / 2])
    angles = np.radians([90, 210, 330])
    arms = np.column_stack([np.cos(angles), np.sin(angles)])
    geometry = Geometry((hubs[:, None] + arms / 4).reshape(-1, 2), np.tile(arms, (len(hubs), 1)))
    odd_arms = np.arange(3) == generator.integers(3, size=(len(hubs), 1))
    state = np.where(odd_arms, 1, -1) * generator.choice([-1, 1], (len(hubs), 1))
    imaging = Imaging(pixels=200, pitch_px=16, bar_length=0.7, rotation=5)
    with pytest.raises(InputError, match=message):
        read(render_scan(geometry, state.ravel(), imaging).scan)


FAT_EXPORT = {"bar_length": 0.92, "bar_width": 0.36, "tip_width": 0.1, "flatten": 2, "clip": 0.02}


@pytest.mark.parametrize("shape", [{}, FAT_EXPORT])
def test_a_height_alone_is_not_taken_for_a_phase(shape):
    height = ice(pixels=200, **shape).scan.height
    with pytest.raises(InputError, match="give the height file, then the phase file"):
        read(Scan(height, height))


def test_a_saturated_brickwork_is_not_taken_for_a_squashed_honeycomb():
    square = square_geometry(12)
    is_upright = np.abs(square.axes[:, 1]) > 0.5
    brickwork = square.part(~is_upright | (np.floor(square.centres).sum(axis=1) % 2 == 0))
    state = np.where(brickwork.axes @ [1, 1] > 0, 1, -1)
    shape = {"bar_length": 0.58, "bar_width": 0.16, "lift": 0.25}
    simulated = render_scan(brickwork, state, Imaging(pixels=180, pitch_px=18, flatten=1, **shape))
    reading = read(simulated.scan)
    assert reading.lattice == "square"
    assert_read_exactly(reading, simulated)


@pytest.mark.parametrize("length", [0.85, 0.92])
def test_a_saturated_honeycomb_of_fat_bars_is_not_taken_for_squashed_square_ice(length):
    shape = {"bar_length": length, "bar_width": 0.36, "tip_width": 0.25, "tip_radius": 0.08}
    imaging = Imaging(pixels=200, pitch_px=14, flatten=1, clip=0.06, **shape)
    simulated = simulate_ice("honeycomb", "saturated", imaging)
    reading = read(simulated.scan)
    assert reading.lattice == "honeycomb"
    assert_read_exactly(reading, simulated)


def test_bars_that_touch_around_triangles_are_no_arms_of_a_y():
    row, column = np.mgrid[-6:6, -6:6].reshape(2, -1)
    hubs = 2.2 * np.column_stack([column + row / 2, row * 3**0.5 / 2])
    angles = np.radians([90, 210, 330])
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    axes = np.tile(normals[:, ::-1] * [1, -1], (len(hubs), 1))
    triangles = Geometry((hubs[:, None] + normals * 0.32).reshape(-1, 2), axes)
    simulated = patch(triangles, pixels=240, pitch_px=24, bar_width=0.17, tip_width=0.08, lift=0.1)
    assert score(read(simulated.scan), simulated.truth()).right.mean() == 1


def test_shakti_ice_whose_islands_lie_apart_is_read_on_its_lattice():
    shape = {"bar_length": 0.59, "bar_width": 0.23, "lift": 0.17}
    simulated = ice("shakti", pixels=200, pitch_px=12.5, substrate=0.1, **shape)
    assert_read_exactly(read(simulated.scan), simulated)


def test_a_saturated_state_is_not_moved_half_a_cell_when_the_tip_lengthens_the_bars():
    shape = {"bar_length": 0.62, "bar_width": 0.18, "tip_width": 0.22, "lift": 0.2}
    simulated = ice("pinwheel", "saturated", pixels=220, pitch_px=19, **shape)
    assert_read_exactly(read(simulated.scan), simulated)


def test_a_design_does_not_move_a_saturated_phase_by_a_whole_cell():
    simulated = ice("square", "saturated", pixels=180, substrate=0.12, offset_x=0.2, flatten=1)
    reading = read(simulated.scan, ReadOptions(design="square"))
    assert_read_exactly(reading, simulated)
    assert reading.offset_px == pytest.approx((0.2 * 14, 0), abs=0.5)
