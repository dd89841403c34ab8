"""Image files as frames."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from bof_core.devices import Frame
from bof_core.errors import BofError
from bof_vision.detector import Detector
from bof_vision.pixels import Pixels

MAX_PIXELS = 70_000_000
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "PPM", "GIF")


def read_frame(path: Path, bayer: str | None = None) -> Frame:
    """A picture the way up that viewers show it. One with a single channel is a raw Bayer frame."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if min(image.size) < 8:
                raise BofError(f"{path}: {image.width} x {image.height} pixels are too few to show a ball")
            ImageOps.exif_transpose(image, in_place=True)
            pixels = _bytes(image)
    except Image.DecompressionBombError:
        raise BofError(f"{path}: larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Image.UnidentifiedImageError:
        raise BofError(f"{path}: not a picture in one of the formats {', '.join(FORMATS)}") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise BofError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    return Frame(pixels, "rgb8" if pixels.ndim == 3 else f"bayer_{bayer or _bayer_phase(pixels)}8", 0)


def _bytes(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):  # 10 or 12 bits may stand in 16
        return np.asarray(
            cv2.convertScaleAbs(wide := np.asarray(image, np.float32), alpha=255 / (wide.max() or 1))
        )
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _bayer_phase(pixels: Pixels) -> str:
    """The two greens of a cell agree. Of red and blue, the way round that shows more balls is right."""
    cells = pixels[: pixels.shape[0] & ~1, : pixels.shape[1] & ~1]
    a, b, c, d = (cv2.blur(cells[v::2, u::2], (5, 5)) for v in (0, 1) for u in (0, 1))
    phases = ("rggb", "bggr") if cv2.norm(b, c) <= cv2.norm(a, d) else ("grbg", "gbrg")
    return min(phases, key=lambda phase: Detector().find(pixels, f"bayer_{phase}8").count(None))
