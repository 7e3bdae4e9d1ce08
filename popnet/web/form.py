"""What the editor's page needs to know of a run: its fields, and what it does with files."""

from collections import Counter
from typing import Any

from popnet.inputs.headline import Headline
from popnet.predictor.predictor import Predictor
from popnet.web.schemas import MOST_PICTURES

_TITLES = {"duration": "Length"}


def fields(predictor: Predictor) -> tuple[list[dict[str, Any]], int]:
    """The fields besides headlines and files, and how many of them stand in view."""
    channels, formats = predictor.channels.choices(), predictor.known["format"].drop_nulls().unique().sort()
    first: list[dict[str, Any]] = []
    if len(channels) > 1:
        uses = Counter(name.lower() for name in channels.values())
        choices = {name if uses[name.lower()] == 1 else channel: name for channel, name in channels.items()}
        first.append(
            {"name": "channel", "title": "Channel", "kind": "category", "hint": "None of these", "choices": choices}
        )
    more: list[dict[str, Any]] = []
    for column in (each for each in predictor.inputs.columns if not each.is_file and each not in Headline.columns):
        title, listed = _TITLES.get(column.name, column.name.replace("_", " ").capitalize()), predictor.facts["choices"]
        field = {
            "name": column.name,
            "title": title,
            "kind": column.kind,
            "hint": column.help * (column.kind == "number"),
        }
        (first if column.name == "duration" else more).append(
            field | {"choices": {each: each for each in listed.get(column.name, [])}}
        )
    if predictor.dated:
        first.append({"name": "age_days", "title": "Age in days", "kind": "number", "hint": "that of recent videos"})
        more.append({"name": "published", "title": "Planned date", "kind": "date"})
    if len(formats) > 1:
        choices = {each: each.capitalize() for each in formats}
        more.append({"name": "format", "title": "Format", "kind": "category", "hint": "As usual", "choices": choices})
    if predictor.known["followers"].count():
        more.append({"name": "followers", "title": "Followers", "kind": "number", "hint": "the channel's own"})
    return first + more, len(first)


def facts(predictor: Predictor, most_bytes: int) -> dict[str, Any]:
    """For the page's script."""
    inputs, kinds = predictor.inputs, {each.column.kind for each in predictor.inputs.pictures.values()}
    read = [
        each.title.lower() for name, each in inputs.items() if "video" in each.sources and predictor.model.weighs(name)
    ]
    counts = [*(["opening"] if "video" in kinds else []), *read]
    use = (
        f"Of the cut, the forecast reads the {' and the '.join(counts)}"
        if counts
        else "The cut does not count in the forecast"
    )
    return {
        "fields": [field["name"] for field in fields(predictor)[0]],
        "readsHeadlines": inputs.headline is not None,
        "readsFrames": "video" in kinds,
        "readsVideo": "video" in inputs.files_read,
        "readsThumbnail": "thumbnail" in inputs.files_read,
        "useOfCut": f"Thumbnails are picked from it. {use}{'' if 'video' in kinds else ': this run reads no frames'}.",
        "mostBytes": most_bytes,
        "mostPictures": MOST_PICTURES,
    }
