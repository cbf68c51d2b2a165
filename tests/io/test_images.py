"""Studies and collections see the same picture in every format."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import barchan as bc


def both(path):
    return bc.io.read_study(path).fields["field"][0], bc.io.read_collection(path, background="dark").samples[
        0
    ]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_upright_as_pillow_shows_them(tmp_path, orientation):
    pixels, exif = np.arange(20, dtype=np.uint8).reshape(4, 5), Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(tmp_path / "a.png", exif=exif)
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, orientation, True)])
    with Image.open(tmp_path / "a.png") as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    for name in "a.png", "a.tif":
        stored, brightness = both(tmp_path / name)
        np.testing.assert_array_equal(stored, expected)
        np.testing.assert_allclose(brightness, expected / 255)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
def test_sixteen_bits_are_kept_and_share_one_scale(tmp_path, suffix, colour):
    grey, path = 200 * np.arange(20, dtype=np.uint16).reshape(4, 5), tmp_path / f"a{suffix}"
    pixels = np.stack([grey] * 3, axis=-1) if colour else grey
    if suffix == ".ppm":
        path.write_bytes(b"P%d 5 4 65535\n" % (5 + colour) + pixels.astype(">u2").tobytes())
    elif suffix == ".png":
        path.write_bytes(imagecodecs.png_encode(pixels))
    else:
        tifffile.imwrite(path, pixels, photometric="rgb" if colour else "minisblack")
    stored, brightness = both(path)
    np.testing.assert_array_equal(stored, pixels)
    np.testing.assert_allclose(brightness, grey / 65535)


@pytest.mark.parametrize(
    ("metadata", "times"),
    [({"TimeIncrement": 0.25}, [0, 0.25, 0.5]), ({"Plane": {"DeltaT": [1, 2, 4.5]}}, [1, 2, 4.5])],
)
def test_ome_frames_have_their_times(tmp_path, metadata, times):
    frames = np.ones((3, 5, 6), np.float32)
    tifffile.imwrite(
        tmp_path / "a.ome.tif", frames, photometric="minisblack", metadata={"axes": "TYX", **metadata}
    )
    assert bc.io.read_study(tmp_path / "a.ome.tif").params["time"].tolist() == times


@pytest.mark.parametrize("name", ["a.gif", "a.png"])
def test_an_animation_is_a_series(tmp_path, name):
    first, *later = (Image.fromarray(np.full((4, 5), level, np.uint8)) for level in (10, 20, 30))
    first.save(tmp_path / name, save_all=True, append_images=later, duration=[100, 400, 100])
    study = bc.io.read_study(tmp_path / name)
    assert study.params["time"].tolist() == [0, 0.1, 0.5]
    assert study.fields["field"].reshape(3, -1).mean(axis=1).tolist() == [10, 20, 30]


@pytest.mark.parametrize(("kind", "missing"), [("i2", "-9999"), ("u1", "255"), ("f4", "-3.40282346639e+38")])
def test_a_geotiff_has_map_coordinates_and_no_data_is_a_hole(tmp_path, kind, missing):
    heights = np.ones((2, 3), kind)
    heights[0, 0] = float(missing)
    tags = [
        (33550, "d", 3, (10, 20, 0)),
        (33922, "d", 6, (0, 0, 0, 500, 900, 0)),
        (34735, "H", 4, (1, 1, 0, 0)),
    ]
    tifffile.imwrite(tmp_path / "a.tif", heights, extratags=[*tags, (42113, "s", 0, missing)])
    assert [axis.tolist() for axis in bc.io.read_study(tmp_path / "a.tif").domain.axes] == [
        [890, 870],
        [505, 515, 525],
    ]
    stored, brightness = both(tmp_path / "a.tif")
    np.testing.assert_array_equal(stored, [[np.nan, 1, 1], [1, 1, 1]])
    assert (brightness > 0).tolist() == [[False, True, True], [True] * 3]


def test_no_data_is_not_ink(tmp_path):
    paper = np.full((5, 5), 200, np.uint8)
    paper[1, 1], paper[3, 3] = 0, 50
    tifffile.imwrite(tmp_path / "a.tif", paper, extratags=[(42113, "s", 0, "0")])
    assert np.argwhere(bc.io.read_collection(tmp_path / "a.tif").samples[0]).tolist() == [[3, 3]]
