"""Text in any script on a picture, from the fonts that this machine has."""

import importlib.util
import itertools
import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

_MATPLOTLIB: Any = importlib.util.find_spec("matplotlib")  # importing it takes a tenth of a second
_BUNDLED = str(Path(_MATPLOTLIB.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf")
_BITMAP_SIZES = (109, 160)  # colour emoji come in one size: Noto's, or Apple's
_EMOJI = re.compile("[\U0001f000-\U0001faff\u2600-\u27bf\u2b50\u2b55]")


@cache
def _covers(path: str) -> frozenset[int]:
    from fontTools.ttLib import TTFont, TTLibError

    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            return frozenset(font.getBestCmap() or ())
    except (TTLibError, OSError, KeyError):
        return frozenset()


@cache
def _installed() -> list[str]:
    from matplotlib import font_manager

    return sorted(font_manager.findSystemFonts())


@cache
def _font_for(letter: str) -> str:
    """Tries fonts that are named for the letter's script first, which usually ends the search at once."""
    script = "emoji" if _EMOJI.match(letter) else unicodedata.name(letter, "").partition(" ")[0].lower()
    if script != "emoji" and ord(letter) in _covers(_BUNDLED):
        return _BUNDLED
    hint = {"hiragana": "cjk", "katakana": "cjk", "hangul": "cjk", "fullwidth": "cjk", "ideographic": "cjk"}.get(
        script, script
    )

    def merit(path: str) -> tuple[bool, ...]:
        name = Path(path).stem.lower()
        return hint not in name, "regular" not in name, "sans" not in name

    return next((path for path in sorted(_installed(), key=merit) if ord(letter) in _covers(path)), _BUNDLED)


@cache
def font(size: int, path: str = _BUNDLED) -> ImageFont.FreeTypeFont:
    for tried in (size, *_BITMAP_SIZES):
        try:
            return ImageFont.truetype(path, tried)
        except OSError:
            continue
    return ImageFont.truetype(_BUNDLED, size)


def is_right_to_left(text: str, otherwise: bool = False) -> bool:
    """`otherwise` holds for text without letters."""
    return next((kind != "L" for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL")), otherwise)


def lettering(word: str, size: int, colour: str) -> Image.Image:
    """A word on a clear ground, one and a half times `size` high."""
    fonts: list[str] = []
    for letter in word:
        is_attached = fonts and unicodedata.category(letter) in ("Mn", "Mc", "Me", "Cf")
        fonts.append(fonts[-1] if is_attached else _font_for(letter))
    pieces = []
    for path, letters in itertools.groupby(zip(fonts, word, strict=True), key=lambda pair: pair[0]):
        text, face = "".join(letter for _, letter in letters), font(size, path)
        piece = Image.new("RGBA", (max(1, round(face.getlength(text))), round(1.5 * face.size)))
        ImageDraw.Draw(piece).text((0, 1.1 * face.size), text, colour, face, anchor="ls", embedded_color=True)
        pieces.append(
            piece.resize((max(1, round(piece.width * size / face.size)), round(1.5 * size)), Image.Resampling.LANCZOS)
        )
    picture, left = Image.new("RGBA", (sum(piece.width for piece in pieces), round(1.5 * size))), 0
    for piece in reversed(pieces) if is_right_to_left(word) else pieces:
        picture.paste(piece, (left, 0))
        left += piece.width
    return picture
