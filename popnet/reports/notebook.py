"""Results that are plain dicts and lists, and that a notebook shows as tables and pictures."""

import base64
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from popnet.results import Answer, Explained, Metrics, PickedThumbnail, RankedHeadline

if TYPE_CHECKING:
    from popnet.data.targets import Measure


def _fragment(template: str, **values: Any) -> str:
    from popnet.reports.pages import render

    return render("notebook.html", part=template, **values)


def _sheet(path: str) -> str:
    encoded = base64.b64encode(Path(path).read_bytes()).decode()
    return f'<img style="max-width: 100%" alt="Contact sheet" src="data:image/png;base64,{encoded}">'


class _Metrics(dict[str, Any]):
    def _repr_html_(self) -> str:
        return _fragment("evaluation.html", metrics=self)


class _Explained(dict[str, Any]):
    def _repr_html_(self) -> str:
        return _sheet(self["files"]["sheet"])


def shown_metrics(metrics: Metrics) -> Metrics:
    return cast(Metrics, _Metrics(metrics))


def shown_explanation(explained: Explained) -> Explained:
    return cast(Explained, _Explained(explained))


class Picks(list[PickedThumbnail]):
    def _repr_html_(self) -> str:
        return _sheet(self[0]["sheet"])


class Answers(list[Answer]):
    def _repr_html_(self) -> str:
        return _fragment("answers.html", rows=self)


class Ranking(list[RankedHeadline]):
    measure: "Measure"

    def _repr_html_(self) -> str:
        return _fragment("ranking.html", ranked=self, measure=self.measure)
