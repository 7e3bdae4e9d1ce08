"""leaderboard.html: the classic models, their curves, and what they lean on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from popnet.evaluation.pairs import Floats
from popnet.reports.evaluation import ranking_charts
from popnet.reports.pages import render


def _beats_guessing(board: list[Mapping[str, Any]]) -> bool:
    """The first of many looks good by luck, so its interval is widened for their number."""
    if board[0]["auc"] is None:
        return False
    widening = special.ndtri(1 - 0.025 / len(board)) / special.ndtri(0.975)
    return board[0]["auc"] - widening * (board[0]["auc"] - board[0]["intervals"]["auc"][0]) > 0.5


def leaderboard_page(result: Mapping[str, Any], labels: np.ndarray, scores: Mapping[tuple[str, str], Floats]) -> str:
    sets = dict.fromkeys(entry["features"] for entry in result["leaderboard"] if entry["features"] != "run")
    charts = {
        name: ranking_charts(
            labels, {model: values for (features, model), values in scores.items() if features in (name, "run")}
        )
        for name in sets
    }
    return render("leaderboard.html", result=result, charts=charts, has_winner=_beats_guessing(result["leaderboard"]))
