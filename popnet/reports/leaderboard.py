"""leaderboard.html: the classic models, their curves, and what they lean on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from popnet.evaluation.pairs import Floats
from popnet.reports.evaluation import ranking_charts
from popnet.reports.pages import render


def leaderboard_page(result: Mapping[str, Any], labels: np.ndarray, scores: Mapping[tuple[str, str], Floats]) -> str:
    sets = dict.fromkeys(entry["features"] for entry in result["leaderboard"] if entry["features"] != "run")
    charts = {
        name: ranking_charts(
            labels, {model: values for (features, model), values in scores.items() if features in (name, "run")}
        )
        for name in sets
    }
    return render("leaderboard.html", result=result, charts=charts)
