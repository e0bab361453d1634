from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.diagram import images


def picture(image, name, max_side=100, **options):
    image.save(name, **options)
    return images.picture_of(ImageRef(name, upright=True), max_side)


@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0}), ("RGB", {"transparency": (0, 0, 0)})],
)
def test_transparency_goes_on_white(mode, options):
    assert picture(Image.new(mode, (8, 8)), "a.png", **options).open().getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(("name", "media_type"), [("a.png", "image/png"), ("a.jpg", "image/jpeg")])
def test_a_plain_file_is_sent_as_it_is_unless_it_is_turned(name, media_type):
    sent = picture(Image.new("RGB", (30, 10)), name)
    assert (sent.data, sent.media_type) == (Path(name).read_bytes(), media_type)
    exif = Image.Exif()
    exif[0x0112] = 6
    assert picture(Image.new("RGB", (30, 10)), name, exif=exif).open().size == (10, 30)


def test_another_format_becomes_png():
    assert picture(Image.new("CMYK", (8, 8)), "a.tiff").data.startswith(b"\x89PNG")


def test_a_large_image_is_scaled_to_both_limits(monkeypatch):
    assert picture(Image.new("RGB", (400, 200)), "a.png").open().size == (100, 50)
    monkeypatch.setattr(images, "MAX_BYTES", 10_000)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (100, 100, 3), dtype=np.uint8))
    assert 5_000 < len(picture(noise, "b.png").data) <= 10_000
