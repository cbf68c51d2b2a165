import numpy as np
import pytest
import tifffile
from PIL import Image

import barchan as bc
from barchan.io import read_collection, write_samples

SHAPE = np.zeros((12, 16))
SHAPE[3:7, 4:11], SHAPE[7:9, 4:6] = 1, 0.6
BYTES = np.rint(255 * SHAPE).astype(np.uint8)


def pillow(pixels, mode=None, **options):
    return lambda path: Image.fromarray(pixels).convert(mode).save(path, **options)


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def turned_by_exif(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(BYTES)).save(path, exif=exif)


def on_clear(level):
    return pillow(np.dstack([np.full((*SHAPE.shape, 3), level, np.uint8), BYTES]))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("grey.png", pillow(BYTES)),
        ("deep.PNG", pillow(BYTES.astype(np.uint16) * 257)),
        ("colour.png", pillow(BYTES, "RGB")),
        ("opaque.png", pillow(BYTES, "RGBA")),
        ("palette.png", pillow(BYTES, "P")),
        ("ink.png", pillow(255 - BYTES)),
        ("black-on-clear.png", on_clear(0)),
        ("white-on-clear.png", on_clear(255)),
        ("turned.png", turned_by_exif),
        ("deep.tif", tiff(BYTES.astype(">u2") * np.uint16(257))),
        ("double.tiff", tiff(SHAPE)),
        ("lzw.tif", pillow(BYTES.astype(np.uint16) * 257, compression="tiff_lzw")),
        ("palette.tif", pillow(BYTES, "P")),
        ("colour.tif", tiff(np.dstack([BYTES] * 3).astype(np.uint16) * 257, photometric="rgb")),
        ("planes.tif", tiff(np.stack([BYTES] * 3), photometric="rgb", planarconfig="separate")),
        ("channels.tif", tiff(np.stack([BYTES] * 2), imagej=True, metadata={"axes": "CYX"})),
        ("white-is-zero.tif", tiff(BYTES, photometric="miniswhite")),
        ("array.npy", lambda path: np.save(path, SHAPE)),
        ("colours.npy", lambda path: np.save(path, np.dstack([BYTES] * 3)[None])),
    ],
)
def test_every_way_of_saving_a_picture_gives_the_same_density(tmp_path, name, save):
    save(tmp_path / name)
    np.testing.assert_allclose(read_collection(tmp_path / name).samples, SHAPE[None], atol=1e-12)


def test_a_scan_on_grey_paper_has_mass_only_where_the_ink_is(tmp_path):
    pillow((230 - 200 * SHAPE).astype(np.uint8), "RGB", quality=95)(tmp_path / "scan.jpg")
    np.testing.assert_allclose(read_collection(tmp_path).samples[0], SHAPE * 200 / 255, atol=0.04)


def test_photographs_are_all_read_alike_unless_told_otherwise(tmp_path, rng):
    photos = [*rng.integers(256, size=(2, 12, 16), dtype=np.uint8), 255 - BYTES]
    for index, photo in enumerate(photos):
        pillow(photo)(tmp_path / f"{index}.png")
    np.testing.assert_allclose(read_collection(tmp_path).samples, np.divide(photos, 255))
    np.testing.assert_allclose(read_collection(tmp_path, background="light").samples[2], SHAPE)


@pytest.mark.parametrize("name", ["stack.tif", "stack.npy"])
def test_a_stack_is_many_images_or_one_volume(tmp_path, name):
    stack = np.array([np.roll(SHAPE, shift, 1) for shift in range(5)])
    (np.save if name.endswith("npy") else tifffile.imwrite)(tmp_path / name, stack)
    pages = read_collection(tmp_path / name)
    assert pages.names.tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(pages.samples, stack)
    np.testing.assert_array_equal(read_collection(tmp_path / name, volumes=True).samples, stack[None])


def test_folders_give_labels_and_a_natural_order_and_clutter_is_left_out(tmp_path):
    for name in ("cats/10.png", "cats/2.png", "dogs/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pillow(BYTES)(tmp_path / name)
    for clutter in ("cats/._2.png", "notes.txt", "dogs/Thumbs.db"):
        (tmp_path / clutter).write_text("not a picture")
    for pets in (read_collection(tmp_path), read_collection([tmp_path / "cats", tmp_path / "dogs"])):
        assert pets.names.tolist() == ["cats/2.png", "cats/10.png", "dogs/1.png"]
        assert pets.labels.tolist() == ["cats", "cats", "dogs"]
    pillow(BYTES)(tmp_path / "stray.png")
    with pytest.raises(bc.InputError, match=r"No label for sample stray\.png"):
        read_collection(tmp_path).required_labels()


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("b.png", pillow(0 * BYTES), "Empty.*b.png"),
        ("b.png", pillow(0 * BYTES + 255), "Empty.*b.png"),
        ("b.png", pillow(BYTES[1:]), "b.png is 11 x 16, but a.png is 12 x 16"),
        ("b.png", lambda path: path.write_bytes(b"\x89PNG"), "b.png: It is truncated"),
        ("b.tif", lambda path: path.write_bytes(b"II*\0"), "b.tif: It is truncated"),
        ("b.npy", lambda path: np.save(path, SHAPE * np.nan), "b.npy has infinite or NaN"),
        ("b.npy", lambda path: np.save(path, np.ones((50, 2))), r"b.npy: It has shape \(50, 2\)"),
        ("b.npy", lambda path: np.save(path, np.array([{}])), "b.npy: .*Python objects"),
    ],
)
def test_a_bad_image_is_named(tmp_path, name, save, message):
    pillow(BYTES)(tmp_path / "a.png")
    save(tmp_path / name)
    with pytest.raises(bc.InputError, match=message):
        read_collection(tmp_path)


def test_padding_centres_a_crop(tmp_path):
    pillow(BYTES)(tmp_path / "a.png")
    pillow(BYTES[2:-2, 1:-1])(tmp_path / "b.png")
    np.testing.assert_allclose(read_collection(tmp_path, pad=True).samples, [SHAPE, SHAPE])


@pytest.mark.parametrize("name", ["out", "out.tif", "out.npy"])
def test_written_images_read_back(tmp_path, name):
    pillow(255 - BYTES)(tmp_path / "ink.png")
    ink = read_collection(tmp_path / "ink.png")
    write_samples(tmp_path / name, ink.measures * 3, ink)
    again = read_collection(tmp_path / name)
    np.testing.assert_allclose(again.samples, [SHAPE] * 3, atol=1e-7)
    assert again.inverted == (3 if name == "out" else 0)
    with pytest.raises(bc.InputError, match="not empty"):
        write_samples(tmp_path, ink.measures, ink)
