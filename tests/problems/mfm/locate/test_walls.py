import numpy as np
from scipy.spatial import KDTree

from isingbench.problems.geometry import Geometry
from isingbench.problems.lattices.ice import square_geometry
from isingbench.problems.mfm.layout import Bars, unit
from isingbench.problems.mfm.locate.walls import mended
from tests.problems.mfm.samples import patch


def test_walls_replace_the_ridges_of_a_bent_array_that_are_lost_or_straddle_a_vertex():
    square = square_geometry(10)
    bent = 40 * np.exp((square.edges() - square.vertices.mean(axis=0)) @ [1, 1j] / 40)
    ends = np.stack([bent.real, bent.imag], axis=-1)
    array = Geometry(ends.mean(axis=1), unit(ends[:, 1] - ends[:, 0]))
    shape = {"bar_length": 0.85, "bar_width": 0.28}
    simulated = patch(array, pixels=190, pitch_px=14, tilt=0, scan_lines=0, **shape)
    true = Bars(simulated.centres_px, simulated.moments)
    inner = np.flatnonzero((np.abs(true.centres - 95) < 50).all(axis=1))
    lost, astray = inner[::10], inner[5::10]
    centres = true.centres.copy()
    centres[astray] += 7 * true.spans[astray]
    ridges = Bars(centres, true.spans)[np.setdiff1d(np.arange(len(true)), lost)]
    found = mended(simulated.scan.height, ridges, 13)
    assert KDTree(found.centres).query(true.centres[inner])[0].max() < 2
    assert KDTree(true.centres).query(found.centres)[0].max() < 2
