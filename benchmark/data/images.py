"""Decoding image files. Loader threads call this side by side, so it keeps no state."""

import warnings
from pathlib import Path

from PIL import ExifTags, Image, UnidentifiedImageError

from vlbench.data.limits import MAX_ASPECT_RATIO, MAX_PIXELS, check_file
from vlbench.errors import ImageError
from vlbench.interfaces.dataset import ImageRef

# Pillow cries "attack" at the size of a phone's 108-megapixel photo. MAX_PIXELS is the guard here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_FORMATS = "JPEG, PNG, WebP, TIFF, BMP or GIF"
_EXIF_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(ref: ImageRef) -> Image.Image:
    """The RGB pixels of `ref`, without the file's metadata.

    A benchmark's image is `Image.open(path).convert("RGB")`, as in its authors' code, except that 16 bits
    are scaled to 8. An `upright` one is what a viewer shows: turned by EXIF, with white behind it.
    """
    image = open_raw(ref.path)
    turn = _take_exif_turn(image)
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image, ref)
    try:
        image = _on_white(image) if ref.upright and image.has_transparency_data else _to_rgb(image)
    except ValueError as error:
        raise ImageError(f"The image {ref.path} has the colour mode {image.mode}. Save it as RGB.") from error
    image.info = {}
    if ref.upright and turn is not None:
        image = image.transpose(turn)
    if ref.box is not None:
        left, top, right, bottom = ref.box
        _check_size(right - left, bottom - top, f"The box {ref.box} in {ref.path}")
        image = image.crop(ref.box)
    return image


def open_raw(path: str | Path) -> Image.Image:
    """The first frame of a file, decoded and in its own mode: for masks and transparency."""
    try:
        check_file(path, ImageError)
        with Image.open(path) as image:
            # Pillow would hand it to Ghostscript, and PostScript is a program.
            if image.format == "EPS":
                raise UnidentifiedImageError
            _check_size(*image.size, f"The image {path}")
            image.load()
    except ImageError:
        raise
    except FileNotFoundError as error:
        raise ImageError(f"The image {path} does not exist. Check the path.") from error
    except UnidentifiedImageError as error:
        raise ImageError(f"{path} is not a readable image. Replace it with a {_FORMATS} file.") from error
    except Image.DecompressionBombError as error:
        raise _too_large(f"The image {path}") from error
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise a dozen unrelated types on a damaged file.
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise ImageError(f"Cannot read the image {path}: {reason}. Replace the file.") from error
    return image


def _check_size(width: int, height: int, what: str) -> None:
    if width < 1 or height < 1:
        raise ImageError(f"{what} has no pixels. Check its size.")
    if width * height > MAX_PIXELS:
        raise _too_large(f"{what} ({width} x {height})")
    if max(width, height) > MAX_ASPECT_RATIO * min(width, height):
        raise ImageError(
            f"{what} is {width} x {height}, and the limit on the ratio of the sides is "
            f"{MAX_ASPECT_RATIO:,}. Crop it."
        )


def _too_large(what: str) -> ImageError:
    return ImageError(f"{what} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.")


def _take_exif_turn(image: Image.Image) -> Image.Transpose | None:
    """The tag is removed, or a model's own preprocessing could turn the image by it."""
    try:
        return _EXIF_TURNS.get(image.getexif().pop(ExifTags.Base.Orientation, 1))
    except Exception:  # Viewers, too, show a photo with damaged EXIF data as it is stored.
        return None


def _to_eight_bits(image: Image.Image, ref: ImageRef) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns nearly every 16-bit image white."""
    import numpy as np

    if not image.mode.startswith("I;16") and (image.mode, image.format) not in {("I", "PNG"), ("I", "PPM")}:
        raise ImageError(
            f"The image {ref.path} has signed or 32-bit values, so black and white are not defined. "
            "Save it with 8 or 16 bits."
        )
    values = np.asarray(image)
    grey = Image.fromarray(((values.astype(np.uint32) + 128) // 257).astype(np.uint8))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]))
    return grey


def _on_white(image: Image.Image) -> Image.Image:
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    page = Image.new("RGB", image.size, "white")
    page.paste(layer, mask=layer)
    return page


def _to_rgb(image: Image.Image) -> Image.Image:
    # It has no effect on the pixels, and Pillow warns when it drops a palette's.
    image.info.pop("transparency", None)
    return image if image.mode == "RGB" else image.convert("RGB")
