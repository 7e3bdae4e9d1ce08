"""An explanation as files: a page, a contact sheet, heatmaps, a video and the raw maps."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from popnet.console import note
from popnet.errors import MediaError
from popnet.explain.explanation import Explanation
from popnet.explain.grids import Maps
from popnet.inputs.pictures import PictureInput
from popnet.launch import own_cores
from popnet.media.scaling import Pixels, shrink
from popnet.outputs import Outputs
from popnet.predictor.predictor import Predictor
from popnet.reports import sheet
from popnet.reports.covers import cover_of
from popnet.reports.figures import UNFAITHFUL, chance, rounded
from popnet.reports.film import write_overlaid
from popnet.reports.overlay import overlay
from popnet.reports.pages import render
from popnet.results import Explained

PAGE_SIDE = 720
_NEGLIGIBLE = 0.03  # lost in the rounding of views
_FILES = {"page": "explanation.html", "sheet": "contact_sheet.png", "video": "heatmap.mp4", "maps": "maps.npz"}


def save_png(pixels: Pixels, path: Path) -> None:
    # Twice as quick as Pillow's quickest.
    path.write_bytes(cv2.imencode(".png", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes())


def frames_for_page(explanation: Explanation, name: str) -> list[dict[str, Any]]:
    """Each frame of an input at the size of a page: plain, and with the heat for and against."""
    seen, evidence = explanation.seen[name], explanation.evidence[name]
    frames = zip(seen.times, evidence.attention, seen.frames, evidence.heat(), evidence.heat(-1), strict=True)
    return [
        {"time": time, "attention": float(share), "plain": (plain := shrink(frame, PAGE_SIDE))}
        | {"for": overlay(plain, raising), "against": overlay(plain, lowering, -1)}
        for time, share, frame, raising, lowering in frames
    ]


def pictures_for_page(explanation: Explanation) -> dict[str, list[dict[str, Any]]]:
    """An input without weight has no effects to show."""
    return {name: frames_for_page(explanation, name) for name in explanation.seen if explanation.shares[name]}


def page_values(explanation: Explanation, predictor: Predictor) -> dict[str, Any]:
    """All but the `pictures`, which take longest."""
    inputs, shares = predictor.inputs, explanation.shares
    return {
        "answer": explanation.answer,
        "headline": explanation.video.frame["headline"][0],
        "cover": next(
            (
                shrink(seen.frames[0], PAGE_SIDE)
                for name, seen in explanation.seen.items()
                if not inputs.pictures[name].times
            ),
            None,
        ),
        "target": predictor.model.target,
        "shares": {name: share for name, share in shares.items() if name != "baseline" or abs(share) > _NEGLIGIBLE},
        "titles": {"channel": "Channel", "baseline": "Starting point"} | {name: inputs[name].title for name in inputs},
        "helps": explanation.helps,
        "has_channels": predictor.channels.table.height > 1,
        "unfaithful": [name for name, evidence in explanation.evidence.items() if evidence.is_faithful is False],
        "moving": [name for name, each in inputs.pictures.items() if each.times],
        "words": explanation.words if any(word["effect"] for word in explanation.words) else [],
        "texts": explanation.texts,
        "similar": [past | {"picture": cover_of(past, predictor)} for past in map(dict, explanation.similar)],
    }


def _helped(explanation: Explanation, name: str) -> str:
    return "" if explanation.helps.get(name) else " (not shown to help in this run)"


def contact_sheet(explanation: Explanation, values: dict[str, Any]) -> Image.Image:
    answer = explanation.answer
    title = f"{chance(answer['probability'])} likely to be popular"
    if answer["views"] is not None and answer["views_low"] is not None and answer["views_high"] is not None:
        title += (
            f"  ·  about {rounded(answer['views'])} views ({rounded(answer['views_low'])} "
            f"to {rounded(answer['views_high'])})"
        )
    bands = [sheet.text_band(title, 28, soft=False)]
    if answer["usual_views"] is not None:
        age = "" if answer["age_days"] is None else f" The forecast is for {answer['age_days']:,.0f} days."
        bands.append(sheet.text_band(f"The channel's usual is {rounded(answer['usual_views'])}.{age}"))
    if answer["unusual"]:
        bands.append(sheet.text_band(f"The headline is unusual: {'; '.join(answer['unusual'])}.", soft=False))
    if idle := [name for name in explanation.helps if explanation.shares.get(name) == 0]:
        bands.append(sheet.text_band(f"Without weight in this run's score: {', '.join(idle)}."))
    if values["words"] and explanation.inputs.headline:
        legend = "Headline: red words raise the score, blue ones lower it, and the underline is attention"
        bands.append(sheet.text_band(legend + _helped(explanation, explanation.inputs.headline.name)))
        bands.append(sheet.headline_band(explanation.words))
    for name, frames in values["pictures"].items():
        title = values["titles"][name]
        if name in values["unfaithful"]:
            bands.append(sheet.text_band(f"{title}: {UNFAITHFUL}.", soft=False))
        if name in values["moving"]:
            captions = [f"{frame['time']:.1f} s · {frame['attention']:.0%}" for frame in frames]
            is_tall = frames[0]["plain"].shape[0] > frames[0]["plain"].shape[1]
            bands += [
                sheet.text_band(
                    f"{title}: attention over time, and what speaks for popularity{_helped(explanation, name)}"
                ),
                sheet.timeline_band(explanation.seen[name].times, explanation.evidence[name].attention),
                sheet.picture_band([frame["for"] for frame in frames], captions, 9 if is_tall else 6),
            ]
        else:
            versions = [frames[0][version] for version in ("plain", "for", "against")]
            bands += [
                sheet.text_band(title + _helped(explanation, name)),
                sheet.picture_band(versions, ["", "for", "against"], 4),
            ]
    return sheet.stack(bands)


def _save_heatmap(frame: Pixels, heat: Maps, path: Path) -> str:
    save_png(overlay(frame, heat), path)
    return path.name


def _write_film(explanation: Explanation, video: PictureInput, path: Path) -> None:
    source, seconds = explanation.video.frame[video.column.name][0], video.settings.features.seconds
    times, heat = explanation.seen[video.name].times, explanation.evidence[video.name].heat()
    try:
        video.workers.call(partial(write_overlaid, source, path, times, heat, seconds, video.encoder.preprocessing))
    except MediaError as error:
        path.unlink(missing_ok=True)
        note(f"{path.name} could not be made: {error}.")


def _write_maps(explanation: Explanation, path: Path) -> None:
    arrays = {
        f"{name}_{kind}": array
        for name, evidence in explanation.evidence.items()
        for kind, array in (
            ("attention", evidence.attention),
            ("cam", evidence.cam),
            ("times", explanation.seen[name].times),
        )
    }
    np.savez(path, allow_pickle=False, **arrays)


def write_explanation(explanation: Explanation, predictor: Predictor, outputs: Outputs) -> Explained:
    """Returns the explanation's JSON, which names the files."""
    with outputs.drafting() as drafts, ThreadPoolExecutor(own_cores()) as threads:
        pictures, heatmaps = {name: predictor.inputs.pictures[name] for name in explanation.seen}, {}
        video = next((each for each in pictures.values() if each.times), None)
        values = page_values(explanation, predictor)  # before the film takes the one worker that has started
        film = video and threads.submit(_write_film, explanation, video, drafts / _FILES["video"])
        values["pictures"] = pictures_for_page(explanation)
        (drafts / _FILES["page"]).write_text(render("explanation.html", **values), encoding="utf-8")
        save_png(np.asarray(contact_sheet(explanation, values)), drafts / _FILES["sheet"])
        for name, seen in explanation.seen.items():  # only now, since the film takes longest and needs a core
            paths = [drafts / pictures[name].heatmap_name(index) for index in range(len(seen.frames))]
            heatmaps[name] = threads.map(_save_heatmap, seen.frames, explanation.evidence[name].heat(), paths)
        if heatmaps:
            _write_maps(explanation, drafts / _FILES["maps"])
        if film:
            film.result()
        result = explanation.summary(
            {name: [str(outputs.folder / file) for file in files] for name, files in heatmaps.items()}
        )
        result["files"] = {
            kind: str(outputs.folder / file) for kind, file in _FILES.items() if (drafts / file).exists()
        }
        (drafts / "explanation.json").write_text(json.dumps(result, ensure_ascii=False, indent=1), encoding="utf-8")
    return result
