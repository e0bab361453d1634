import base64
import gzip
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vlbench
from vlbench.errors import ImageError, UserError
from vlbench.interfaces.dataset import ImageRef
from vlbench.tasks.diagram.images import picture_of

from doubles.diagram_files import plain_image

RED, WHITE = (255, 0, 0), (255, 255, 255)
LEFT_HALF = '<rect width="60" height="60" fill="red"/>'


def svg(body, head=""):
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return f'{head}<svg {spaces} width="120pt" height="60pt" viewBox="0 0 120 60">{body}</svg>'


def embedded(data, kind):
    return f'<image width="60" height="60" xlink:href="data:image/{kind};base64,{base64.b64encode(data).decode()}"/>'


def shown(name, content=None):
    if content is not None:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return picture_of(ImageRef(name, upright=True), 400).open()


def half_red_pdf(name, pages=1):
    page = Image.new("P", (120, 60))
    page.putpalette([*WHITE, *RED])
    page.paste(1, (0, 0, 60, 60))
    page.save(name, "PDF", save_all=True, append_images=[page] * (pages - 1))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.svg", svg(LEFT_HALF)),
        ("a.SVG", svg(LEFT_HALF, '<?xml version="1.0" encoding="UTF-16"?>').encode("utf-16")),
        ("a.svgz", gzip.compress(svg(LEFT_HALF).encode())),
        ("misnamed.png", svg(LEFT_HALF, "\ufeff")),
        ("bare.svg", f'<svg viewBox="0 0 120 60">{LEFT_HALF}</svg>'),
        (
            "used.svg",
            svg('<defs><rect id="r" width="60" height="60" fill="red"/></defs><use xlink:href="#r"/>'),
        ),
        ("a.PDF", None),
    ],
    ids=range(7),
)
def test_a_vector_file_is_drawn_on_white_at_the_judges_size(name, content):
    half_red_pdf(name)
    image = shown(name, content)
    assert (image.size, image.getpixel((100, 100)), image.getpixel((300, 100))) == ((400, 200), RED, WHITE)


@pytest.mark.parametrize("family", ["", "sans-serif", "A Font That Nobody Has"])
def test_text_is_drawn_whatever_font_it_names(family):
    font = f'font-family="{family}"' if family else ""
    assert (
        np.asarray(shown("a.svg", svg(f'<text y="40" font-size="30" {font}>Größe</text>'))) < 50
    ).mean() > 0.03


@pytest.mark.parametrize(
    "body",
    [
        '<image width="60" height="60" href="{}"/>',
        '<image width="60" height="60" xlink:href="red.png"/>',
        '<image width="60" height="60" href="#red.png"/>',
        '<filter id="f"><feImage href="{}"/></filter><rect width="60" height="60" filter="url(#f)"/>',
        '<use href="other.svg#r"/>',
    ],
)
def test_an_svg_that_links_to_a_file_is_refused(body):
    with pytest.raises(ImageError, match=r"a\.svg links to .*Embed"):
        shown("a.svg", svg(body.format(Path(plain_image("red.png", "red")).absolute())))


def test_an_embedded_picture_is_drawn_and_cannot_load_a_file_either():
    red = Path(plain_image("red.png", "red")).absolute()
    assert shown("a.svg", svg(embedded(red.read_bytes(), "png"))).getpixel((100, 100)) == RED
    inner = svg(f'<image width="120" height="60" href="{red}"/>')
    assert shown("a.svg", svg(embedded(inner.encode(), "svg+xml"))).getcolors() == [(80_000, WHITE)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.svg", svg("&e;", '<!DOCTYPE svg [<!ENTITY e SYSTEM "text.txt">]>'), "Cannot read the SVG"),
        ("a.svg", svg(LEFT_HALF)[:-3], "Cannot read the SVG"),
        ("a.svg", "<html></html>", "Cannot read the SVG"),
        ("a.svg", svg("<foreignObject><p>Encoder</p></foreignObject>"), "labels in HTML"),
        ("a.pdf", "%PDF-1.4 and no more", "Cannot read the PDF"),
        ("a.pdf", None, "has 2 pages"),
    ],
    ids=range(6),
)
def test_what_cannot_be_drawn_whole_is_refused(name, content, message):
    half_red_pdf(name, pages=2)
    Path("text.txt").write_text("words")
    with pytest.raises(ImageError, match=message):
        shown(name, content)


def test_a_missing_renderer_names_its_extra_and_is_never_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    with pytest.raises(UserError, match=r"\.\[vector\].*PNG") as caught:
        shown("a.svg", svg(LEFT_HALF))
    assert not isinstance(caught.value, ImageError)


def test_a_run_judges_and_draws_vector_files(server):
    half_red_pdf("r.pdf")
    Path("g.svg").write_text(svg(LEFT_HALF))
    Path("set.csv").write_text(
        "generated,reference,context,caption\ng.svg,r.pdf,A method in words,Overview\n"
    )
    result = vlbench.evaluate("openai", "diagram", "set.csv", **{"model.base_url": server.url})
    assert result["total_acc"] == pytest.approx(0.788)
    assert [image.size for image in server.calls[0].images] == [(2048, 1024)] * 2
    assert Path("output/openai/diagram/sample/set/cor-1.jpg").is_file()
