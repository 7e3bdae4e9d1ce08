"""Still pictures, upright and in sRGB."""

import io
import math
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

from popnet.errors import MediaError
from popnet.media.bars import without_bars
from popnet.media.files import MAX_PIXELS, check_pixels, require_file
from popnet.media.scaling import AS_SHOWN, Pixels, Preprocessing, resized

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF")

pillow_heif.register_heif_opener()


def picture_format(path: str | Path) -> str | None:
    """By its content. None for any other file, and for an animated GIF, which is a video."""
    with suppress(MediaError, OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        require_file(path)
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as stored:
            return None if stored.format == "GIF" and getattr(stored, "is_animated", False) else stored.format
    return None


def picture_ending(path: Path) -> str:
    """For a file's name, by its content."""
    return (picture_format(path) or "gif").lower().replace("jpeg", "jpg")


def read_picture(
    path: str | Path, side: int | None = None, longest: float = math.inf, how: Preprocessing = AS_SHOWN
) -> Pixels:
    """Shrunk to `longest`, or squeezed whole into a square of `side`."""
    least = side and (4 if how.as_shown else 2) * side  # bars may take most of it
    pixels = whole_picture(path, least, with_profile=how.as_shown)
    return resized(without_bars(pixels) if how.as_shown else pixels, side, longest, how.interpolation)


def whole_picture(path: str | Path, least: int | None = None, *, with_profile: bool = True) -> Pixels:
    """With any bars. A large JPEG is decoded smaller, down to sides of `least`."""
    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as stored:
            check_pixels(*stored.size)
            if least:
                stored.draft("RGB", (least, least))
            return _in_rgb(ImageOps.exif_transpose(stored), stored.info.get("icc_profile") if with_profile else None)
    except Image.DecompressionBombError as error:
        raise MediaError(f"it is over the limit of {MAX_PIXELS:,} pixels a frame") from error
    except Image.UnidentifiedImageError as error:
        raise MediaError("it is not a JPEG, PNG, WebP, AVIF, HEIC, GIF, BMP or TIFF picture") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise MediaError(f"it is damaged or truncated ({error})") from error


def _in_bytes(picture: Image.Image) -> Image.Image:
    """Grey of 16 bits, or in floats from 0 to 1, which `convert` would make white and black."""
    if picture.mode.startswith("I"):
        return Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    if picture.mode == "F":
        levels = np.nan_to_num(np.asarray(picture))
        return Image.fromarray((levels * (255 if np.median(levels) <= 1 else 1)).clip(0, 255).round().astype(np.uint8))
    return picture


def _in_rgb(picture: Image.Image, profile: bytes | None) -> Pixels:
    picture = _in_bytes(picture)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    if picture.mode not in ("L", "CMYK"):
        picture = picture.convert("RGB")
    if profile:
        with suppress(ImageCms.PyCMSError):  # browsers too ignore a profile that is damaged, or for another mode
            srgb = ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB"))
    return np.asarray(picture.convert("RGB"))
