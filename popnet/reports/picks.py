"""The contact sheet of `thumbnails`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PIL import Image

from popnet.media.scaling import Pixels
from popnet.reports import sheet
from popnet.reports.figures import UNFAITHFUL, as_change
from popnet.results import PickedThumbnail

if TYPE_CHECKING:
    from popnet.data.targets import Measure


def picks_sheet(
    picks: Sequence[PickedThumbnail],
    places: Sequence[str],
    plain: Sequence[Pixels],
    heated: Sequence[Pixels],
    measure: "Measure | None",
) -> Image.Image:
    """Without a `measure` there are no effects to show."""
    columns = 3 if plain[0].shape[1] > plain[0].shape[0] else 5
    bands = [sheet.text_band("Thumbnails, best first" if measure else "Thumbnails", 28, soft=False)]
    bands += [sheet.text_band(warning) for warning in picks[0]["warnings"][:5]]
    captions = [
        "  ·  ".join(
            [f"{rank}.  {place}", *([as_change(pick["lift"], measure)] if measure else []), *pick["flaws"][:2]]
        )
        for rank, (place, pick) in enumerate(zip(places, picks, strict=True), 1)
    ]
    meanings = [UNFAITHFUL if pick["heatmap_faithful"] is False else "what speaks for it" for pick in picks]
    for first in range(0, len(picks), columns):
        row = slice(first, first + columns)
        bands.append(sheet.picture_band(plain[row], captions[row], columns))
        if measure:
            bands.append(sheet.picture_band(heated[row], meanings[row], columns))
    return sheet.stack(bands)
