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


def write_report(name: str, result: Mapping[str, Any], predictor: Predictor, outputs: Outputs) -> str:
    """Returns the page's path."""
    covers: dict[str, Pixels | None] = {}

    def cover(video: Mapping[str, Any]) -> Pixels | None:
        if video["id"] not in covers:
            covers[video["id"]] = cover_of(video, predictor)
        return covers[video["id"]]

    (page, data), target = file_names(name), predictor.model.target
    with outputs.drafting() as drafts:
        html = render(page, result=result, target=target, measure=target.measure, cover=cover)
        (drafts / page).write_text(html, encoding="utf-8")
        whole = {**result, "page": str(outputs.folder / page)}
        (drafts / data).write_text(json.dumps(whole, ensure_ascii=False, indent=1), encoding="utf-8")
    return whole["page"]
