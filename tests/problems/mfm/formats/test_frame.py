import numpy as np
import pytest
from PIL import Image

from isingbench.problems.mfm.formats.colours import values_of_colours
from isingbench.problems.mfm.formats.frame import Box, find_frames
from isingbench.problems.mfm.options import Imaging
from isingbench.problems.mfm.simulation import simulate_ice
from tests.problems.mfm.formats.screenshots import as_channel, framed, shown

SCAN = simulate_ice("square", imaging=Imaging(pixels=192, lines=160, pitch_px=14, tilt=0)).scan
IMAGES = SCAN.height, SCAN.phase
WHOLE = Box(0, 0, 192, 160)
FRAMES = [
    {"outline": 1},
    {"margin": 5},
    {"toolbar": 23},
    {"bar": 14},
    {"outline": 1, "margin": 5, "toolbar": 23, "bar": 14},
]
QUALITIES = [None, 85]


@pytest.mark.parametrize("parts", FRAMES, ids="+".join)
@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("ramp", ["grey", "nanoscope"])
def test_a_frame_that_touches_the_scan_is_left_out(parts, quality, ramp):
    windows = [framed(shown(image, ramp, 0.05, 1)[1], ramp=ramp, **parts) for image in IMAGES]
    pictures, box = [as_channel(window, quality) for window, _ in windows], windows[0][1]
    assert find_frames(pictures) == [box, box]
    assert find_frames(pictures[1:]) == [box]


def test_two_screenshots_may_have_frames_of_different_sizes():
    first, second = (
        framed(shown(image)[1], margin=margin, toolbar=23, bar=12, seed=margin)
        for image, margin in zip(IMAGES, (5, 9), strict=True)
    )
    assert find_frames([as_channel(first[0]), as_channel(second[0])]) == [first[1], second[1]]


def on_substrate(noise):
    """The array fills the lower right of the frame, in rows that lie along the scan lines."""
    rng, images = np.random.default_rng(0), []
    for image, level in zip(IMAGES, (np.quantile(SCAN.height, 0.2), 0), strict=True):
        bare = level + noise * image.std() * rng.standard_normal(image.shape)
        rows, columns = np.indices(image.shape)
        weight = np.minimum((rows - 44) / 4, (columns - 30) / 4).clip(0, 1)
        images.append(weight * image + (1 - weight) * bare)
    return images


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("noise", [0.01, 0.1])
@pytest.mark.parametrize(("clip", "flatten"), [(0.001, None), (0.3, None), (0.02, 0), (0.02, 2)])
@pytest.mark.parametrize("margin", [0, 5])
def test_a_bare_substrate_is_no_frame(quality, noise, clip, flatten, margin):
    images = on_substrate(noise)
    pictures = [shown(images[0], "grey", clip, flatten)[1], shown(images[1], flatten=flatten)[1]]
    windows = [framed(picture, margin=margin) for picture in pictures]
    assert (
        find_frames([as_channel(window, quality) for window, _ in windows]) == [windows[0][1]] * 2
    )


@pytest.mark.parametrize("quality", QUALITIES)
@pytest.mark.parametrize("rows", [slice(12, 13), slice(10, 24), slice(70, 75), slice(140, 146)])
@pytest.mark.parametrize("clip", [0.01, 0.2])
def test_rows_that_are_clipped_in_both_pictures_are_no_frame(quality, rows, clip):
    pictures = [np.array(shown(image, clip=clip)[1]) for image in IMAGES]
    for picture in pictures:
        picture[rows] = 255
    channels = [as_channel(Image.fromarray(picture), quality) for picture in pictures]
    assert find_frames(channels) == [WHOLE, WHOLE] and find_frames(channels[1:]) == [WHOLE]


@pytest.mark.parametrize("quality", [None, 90, 60])
@pytest.mark.parametrize("clip", [0.002, 0.15])
@pytest.mark.parametrize("ramp", ["nanoscope", "other gold"])
def test_brown_and_gold_become_the_values_again(quality, clip, ramp):
    values, picture = shown(SCAN.phase, ramp, clip)
    found, how = values_of_colours(as_channel(picture, quality).values)
    # The brightness of NanoScope's map alone would give 0.92 to 0.95.
    assert np.corrcoef(found.ravel(), values.ravel())[0, 1] > (0.96 if quality == 60 else 0.98)
    assert ("nanoscope" in how) == (ramp == "nanoscope")


def test_a_grey_scan_under_a_coloured_toolbar_keeps_its_levels():
    _, picture = shown(SCAN.phase)
    window, box = framed(picture, toolbar=23)
    found, _ = values_of_colours(box.cut(as_channel(window).values))
    assert np.allclose(255 * found, picture.convert("L"))


@pytest.mark.parametrize("seed", range(3))
def test_a_toolbar_is_left_out_of_a_clipped_phase_alone(seed):
    phase = simulate_ice("square", imaging=Imaging(pixels=200, pitch_px=18, seed=seed)).scan.phase
    window, box = framed(shown(phase, "other gold", 0.25, 0)[1], toolbar=23, seed=seed)
    assert find_frames([as_channel(window, 92)]) == [box]
