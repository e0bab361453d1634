"""Instant models that read one known patch of their input, and photos with a mark where that patch lies."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

import vlbench

SIDE = 64
PATCH = (44, 10, 56, 22)
"""Off both diagonals, so that a turned or mirrored map misses it."""
CHANNELS = {"red": 0, "green": 1, "blue": 2}
FITS = {
    "stretch": lambda image, side=SIDE: image.resize((side, side)),
    "crop": lambda image, side=SIDE: ImageOps.fit(image, (side, side)),
    "pad": lambda image, side=SIDE: ImageOps.pad(image, (side, side)),
}


def seen_box(size, fit):
    """Where the model's input lies on the photo, by arithmetic."""
    width, height = size
    if fit == "stretch":
        return 0, 0, width, height
    side = min(size) if fit == "crop" else max(size)
    return (width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2


def on_photo(patch, size, fit, side=SIDE):
    left, top, right, bottom = seen_box(size, fit)
    xs = [round(left + (right - left) * x / side) for x in patch[::2]]
    ys = [round(top + (bottom - top) * y / side) for y in patch[1::2]]
    return xs[0], ys[0], xs[1], ys[1]


def marked(size, box, colour="red"):
    photo = Image.new("RGB", size, (90, 110, 100))
    photo.paste(colour, box)
    return photo


def save_turned(photo, path, orientation=6):
    """A file whose stored pixels lie on their side, and which a viewer shows as `photo`."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    turn = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}
    photo.transpose(turn[orientation]).save(path, exif=exif)
    return path


def peaks_in(heatmap, box):
    y, x = np.unravel_index(heatmap.argmax(), heatmap.shape)
    return heatmap.max() > 0 and box[0] <= x < box[2] and box[1] <= y < box[3]


class Reader:
    """`leak` is the weight of the rest of the input. The last word of a caption is the colour that it asks for."""

    uses_device = False

    def __init__(self, fit="stretch", leak=0.0, fingerprint=None):
        self.fit, self.leak, self.fingerprint = fit, leak, fingerprint

    def colour(self, image):
        pixels = np.asarray(FITS[self.fit](image)) / 255
        left, top, right, bottom = PATCH
        return pixels[top:bottom, left:right].mean(axis=(0, 1)) + self.leak * pixels.mean(axis=(0, 1))


class PatchScorer(Reader, vlbench.PairScorer):
    def score(self, images, texts):
        colours = map(self.colour, images)
        return [[c[CHANNELS[t.split()[-1]]] / 2 for t in row] for c, row in zip(colours, texts, strict=True)]


class PatchEncoder(Reader, vlbench.DualEncoder):
    def encode_images(self, images):
        return np.stack([self.colour(image) for image in images])

    def encode_texts(self, texts):
        return np.eye(3)[[CHANNELS[text.split()[-1]] for text in texts]]


def write_configs(folder="my"):
    """Returns the arguments that offer the models as `scorer` and `encoder`."""
    Path(folder, "model").mkdir(parents=True, exist_ok=True)
    for name, cls in (("scorer", PatchScorer), ("encoder", PatchEncoder)):
        Path(folder, "model", f"{name}.yaml").write_text(
            f"_target_: {__name__}.{cls.__name__}\nname: {name}\nfit: stretch\nleak: 0.1\nfingerprint: v1\n"
        )
    return ["--config-dir", folder]
