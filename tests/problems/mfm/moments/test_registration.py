from dataclasses import replace

import numpy as np
from scipy import ndimage

from isingbench.problems.mfm.pipeline import read
from tests.problems.mfm.samples import assert_read_exactly, ice


def read_with(simulated, phase):
    reading = read(replace(simulated.scan, phase=phase))
    assert_read_exactly(reading, simulated)
    return reading


def test_sharp_poles_with_halos_are_fitted():
    """A short tip senses a higher derivative of the field."""
    settings = {"noise": 0.01, "scan_lines": 0, "bar_length": 0.55, "bar_width": 0.15}
    simulated = ice("square", pixels=200, pitch_px=24, lift=0.14, **settings)
    assert read_with(simulated, -ndimage.gaussian_laplace(simulated.scan.phase, 1)).explained > 0.6


def test_a_phase_that_is_clipped_to_black_and_white_is_read():
    simulated = ice("square", pixels=160, flatten=1, lift=0.12)
    phase = simulated.scan.phase
    read_with(simulated, np.clip(phase, *np.quantile(phase, [0.2, 0.8])))


def test_clipping_hides_no_monopole_among_merged_poles():
    shape = {"bar_length": 0.89, "bar_width": 0.27, "lift": 0.24}
    simulated = ice("square", pixels=220, flatten=1, clip=0.14, noise=0.09, seed=17, **shape)
    assert_read_exactly(read(simulated.scan), simulated)


def test_tall_islands_that_pass_for_dust_keep_their_poles():
    simulated = ice("square", pixels=200, pitch_px=16, bar_length=0.62, tilt=0, scan_lines=0)
    rows, columns = np.indices(simulated.scan.height.shape)
    tall = simulated.centres_px[simulated.inside][::13]
    is_tall = np.hypot(columns[..., None] - tall[:, 0], rows[..., None] - tall[:, 1]).min(-1) < 6
    reading = read(replace(simulated.scan, height=simulated.scan.height * (1 + is_tall)))
    assert_read_exactly(reading, simulated)
    assert not reading.doubtful.any()


def test_a_tip_that_is_drawn_to_both_poles_costs_the_fit_nothing():
    simulated = ice(pixels=160, flatten=1, lift=0.12)
    phase = (simulated.scan.phase - simulated.scan.phase.mean()) / simulated.scan.phase.std()
    plain, drawn = (read_with(simulated, phase - share * phase**2) for share in (0, 0.2))
    assert drawn.explained > plain.explained - 0.05


def test_interference_fringes_cost_the_fit_little():
    simulated = ice("square", pixels=200, flatten=1)
    phase, (rows, columns) = simulated.scan.phase, np.indices((200, 200))
    fringes = 2 * phase.std() * np.sin((columns + 0.4 * rows + (rows / 40) ** 2) / 7)
    assert read_with(simulated, phase + fringes).explained > 0.85
