"""Contact sheets: bands of one width, stacked into a single picture."""

import itertools
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageOps

from popnet.media.scaling import Pixels
from popnet.reports.fonts import font, is_right_to_left, lettering
from popnet.reports.shades import FOR, shades
from popnet.results import WordEffect

WIDTH, _MARGIN, _GAP = 1440, 28, 10
_INK, _SOFT = "#1c2330", "#5b6577"
_MOST_WORDS = 80


def _band(height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    band = Image.new("RGB", (WIDTH, height), "white")
    return band, ImageDraw.Draw(band)


def text_band(text: str, size: int = 18, *, soft: bool = True) -> Image.Image:
    band, draw = _band(round(1.6 * size))
    draw.text((0, band.height), text, _SOFT if soft else _INK, font(size), anchor="ld")
    return band


def picture_band(pictures: Sequence[Pixels], captions: Sequence[str], columns: int) -> Image.Image:
    width = (WIDTH - _GAP * (columns - 1)) // columns
    height = min(round(width * max(picture.shape[0] / picture.shape[1] for picture in pictures)), 2 * width)
    band, draw = _band(-(-len(pictures) // columns) * (height + 30))
    for index, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        left, top = index % columns * (width + _GAP), index // columns * (height + 30)
        band.paste(ImageOps.contain(Image.fromarray(picture), (width, height)), (left, top))
        draw.text((left, top + height + 4), caption, _SOFT, font(15))
    return band


def timeline_band(times: Sequence[float], attention: np.ndarray) -> Image.Image:
    band, draw = _band(130)
    step = WIDTH / max(len(times), 12)
    for index, (time, share) in enumerate(zip(times, attention, strict=True)):
        draw.rectangle((index * step, 103 - 100 * share / attention.max(), (index + 0.88) * step, 104), FOR)
        if index % (1 + len(times) // 24) == 0:
            draw.text(((index + 0.44) * step, 108), f"{time:.1f} s", _SOFT, font(15), anchor="ma")
    return band


def headline_band(words: Sequence[WordEffect], size: int = 34) -> Image.Image:
    """Words are shaded by their effect, and underlined as thickly as they are attended to."""
    words, most = words[:_MOST_WORDS], max([1e-9, *(word["attention"] for word in words)])
    mirrored = is_right_to_left("".join(word["word"] for word in words))
    lines: list[list[tuple[Image.Image, bool]]] = [[]]
    for word, (colour, strength) in zip(words, shades([word["effect"] for word in words]), strict=True):
        letters = lettering(word["word"][:40], size, _INK)
        tile = Image.new("RGB", (letters.width + (0 if word["joined"] else 12), letters.height + 14), "white")
        draw = ImageDraw.Draw(tile, "RGBA")
        draw.rectangle((0, 0, letters.width + 3, letters.height), (*ImageColor.getrgb(colour), round(255 * strength)))
        if thickness := round(8 * word["attention"] / most):
            draw.rectangle((0, letters.height + 2, letters.width, letters.height + 1 + thickness), _SOFT)
        tile.paste(letters, (1, 0), letters)
        if sum(each.width for each, _ in lines[-1]) + tile.width > WIDTH:
            lines.append([])
        lines[-1].append((tile, is_right_to_left(word["word"], mirrored)))
    height = round(1.5 * size) + 18
    band, _ = _band(height * len(lines))
    for row, line in enumerate(lines):
        runs = [
            [tile for tile, _ in run][:: -1 if backwards else 1]
            for backwards, run in itertools.groupby(line, lambda pair: pair[1])
        ]
        left = WIDTH - sum(tile.width for tile, _ in line) if mirrored else 0
        for tile in itertools.chain(*runs[:: -1 if mirrored else 1]):
            band.paste(tile, (left, row * height))
            left += tile.width
    return band


def stack(bands: Sequence[Image.Image]) -> Image.Image:
    sheet = Image.new("RGB", (WIDTH + 2 * _MARGIN, sum(band.height + _GAP for band in bands) + 2 * _MARGIN), "white")
    top = _MARGIN
    for band in bands:
        sheet.paste(band, (_MARGIN, top))
        top += band.height + _GAP
    return sheet
