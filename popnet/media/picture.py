"""Still pictures, upright and in RGB."""

import math
import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from popnet.errors import MediaError
from popnet.media.files import MAX_PIXELS, check_pixels, require_file

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")


def read_picture(path: str | Path, side: int | None = None, longest: float = math.inf) -> NDArray[np.uint8]:
    """RGB [height, width, 3] as displayed, shrunk to `longest`; or squeezed whole into a square of `side`."""
    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as stored:
            check_pixels(*stored.size)
            if side:
                stored.draft("RGB", (2 * side, 2 * side))
            picture = _opaque(ImageOps.exif_transpose(stored))
    except Image.DecompressionBombError as error:
        raise MediaError(f"it is over the limit of {MAX_PIXELS:,} pixels a frame") from error
    except Image.UnidentifiedImageError as error:
        raise MediaError("it is not a JPEG, PNG, WebP, AVIF, GIF, BMP or TIFF picture") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise MediaError(f"it is damaged or truncated ({error})") from error
    if side:
        return np.asarray(picture.resize((side, side), Image.Resampling.BILINEAR))
    if longest < max(picture.size):
        picture.thumbnail((longest, longest), reducing_gap=1.5)
    return np.asarray(picture)


def _opaque(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
