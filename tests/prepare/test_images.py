import io
import struct
import sys
import zlib

import av
import numpy as np
import pytest
from PIL import Image
from skimage import data

from fer.core.errors import UnusableSample
from fer.prepare.images import read_image, read_reduced

RGB = data.astronaut()[::8, :400:8]
GREY = np.array(Image.fromarray(RGB).convert("L"))


def saved(image, file_format, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(
        file, file_format, **options
    )
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "file_format"),
    [("RGB", name) for name in ("PNG", "BMP", "TIFF", "PPM", "WEBP")]
    + [("RGBA", "PNG"), ("CMYK", "TIFF")],
)
def test_colour_formats_give_the_same_pixels(mode, file_format):
    content = saved(Image.fromarray(RGB).convert(mode), file_format, lossless=True)
    assert np.array_equal(read_image(content), RGB)


@pytest.mark.parametrize(
    ("mode", "file_format"), [("L", "PPM"), ("L", "GIF"), ("LA", "PNG"), ("P", "PNG")]
)
def test_grey_and_palette_become_rgb(mode, file_format):
    content = saved(Image.fromarray(GREY).convert(mode), file_format)
    assert np.array_equal(read_image(content), np.dstack([GREY] * 3))


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("factor", [256, 257])
def test_sixteen_bits_are_scaled(file_format, factor):
    content = saved(GREY.astype(np.uint16) * factor, file_format)
    assert np.array_equal(read_image(content)[..., 0], GREY)


def test_cmyk_jpeg_is_not_inverted():
    content = saved(Image.fromarray(RGB).convert("CMYK"), "JPEG", quality=100)
    assert np.abs(read_image(content) - RGB.astype(int)).mean() < 1


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1)])
def test_avif(orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(np.rot90(GREY, turns), "AVIF", quality=100, exif=exif)
    assert np.abs(read_image(content)[..., 0] - GREY.astype(int)).max() <= 2


def test_heic_gives_the_pixels_that_ffmpeg_decodes(real_data):
    path = real_data / "faults/photo.heic"
    with av.open(path) as container:
        expected = next(container.decode(video=0)).to_ndarray(format="rgb24")
    assert np.abs(read_image(path) - expected.astype(int)).mean() < 3
    with pytest.raises(UnusableSample):
        read_image(path.read_bytes()[:3000])


def test_heic_without_its_plug_in_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(UnusableSample, match=r"HEIC.*fer-lab\[heic\]"):
        read_image(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")


def test_transparent_pixels_are_white():
    clear = np.dstack([RGB, np.zeros_like(GREY)])
    assert (read_image(saved(clear, "PNG")) == 255).all()


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_applied(file_format, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"quality": 100} if file_format == "JPEG" else {"lossless": True}
    content = saved(np.rot90(GREY, turns), file_format, exif=exif, **options)
    assert np.abs(read_image(content)[..., 0] - GREY.astype(int)).max() <= 2


@pytest.mark.parametrize("name", ["face.JPG", "face", "лицо 顔 1.bmp"])
def test_the_name_does_not_matter(tmp_path, name):
    (tmp_path / name).write_bytes(saved(RGB, "PNG"))
    assert np.array_equal(read_image(tmp_path / name), RGB)


def png_header(width, height):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"path,label\n", "not JPEG"),
        (saved(RGB, "EPS"), "not JPEG"),
        (saved(RGB, "JPEG")[:900], "truncated"),
        (saved(RGB, "PNG")[:900], "truncated"),
        (saved(GREY.astype(np.float32), "TIFF"), "floats"),
        (saved(GREY.astype(np.uint16) * 16, "PNG"), "white is unknown"),
        (png_header(12_000, 11_000), "120 megapixels"),
        (png_header(90_000, 90_000), "120 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "bad.png"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UnusableSample, match=rf"bad\.png can't be read.*{cause}"):
        read_image(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "file_format", ["JPEG", "PNG", "BMP", "PPM", "GIF", "TIFF", "WEBP", "AVIF"]
)
def test_a_file_cut_anywhere_is_refused_or_whole(file_format):
    content = saved(RGB, file_format)
    whole = read_image(content)
    for length in np.geomspace(1, len(content) - 1, 40).astype(int):
        try:
            pixels = read_image(content[:length])
        except UnusableSample:
            continue
        assert np.array_equal(pixels, whole)


def test_reduced_decoding_is_the_mean_of_the_full_pixels():
    content = saved(data.camera(), "JPEG", quality=95)
    pixels, divisor = read_reduced(content, 100)
    means = read_image(content).reshape(128, 4, 128, 4, 3).mean(axis=(1, 3))
    assert divisor == 4
    assert np.abs(pixels - means).mean() < 0.5
    assert read_reduced(saved(data.camera(), "PNG"), 100)[1] == 1
