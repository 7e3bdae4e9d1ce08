"""The pages of `insights` and `review`, each beside its JSON."""

import json
from collections.abc import Mapping
from typing import Any

from popnet.media.scaling import Pixels
from popnet.outputs import Outputs
from popnet.predictor.predictor import Predictor
from popnet.reports.covers import cover_of
from popnet.reports.pages import render


def file_names(name: str) -> list[str]:
    return [f"{name}.html", f"{name}.json"]


def report_values(result: Mapping[str, Any], predictor: Predictor) -> dict[str, Any]:
    covers: dict[str, Pixels | None] = {}

    def cover(video: Mapping[str, Any]) -> Pixels | None:
        if video["id"] not in covers:
            covers[video["id"]] = cover_of(video, predictor)
        return covers[video["id"]]

    return {
        "result": result,
        "target": predictor.model.target,
        "measure": predictor.model.target.measure,
        "cover": cover,
    }


def write_report(name: str, result: Mapping[str, Any], predictor: Predictor, outputs: Outputs) -> str:
    """Returns the page's path."""
    page, data = file_names(name)
    with outputs.drafting() as drafts:
        html = render("standalone.html", part=page, title=name.capitalize(), **report_values(result, predictor))
        (drafts / page).write_text(html, encoding="utf-8")
        whole = {**result, "page": str(outputs.folder / page)}
        (drafts / data).write_text(json.dumps(whole, ensure_ascii=False, indent=1), encoding="utf-8")
    return whole["page"]
