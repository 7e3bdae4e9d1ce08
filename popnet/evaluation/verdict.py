"""The sentence that ends every evaluation: does content add anything?"""

from collections.abc import Mapping
from typing import Any

from popnet.evaluation.metrics import interval
from popnet.evaluation.pairs import Floats

_TOO_FEW = 30  # a bootstrap of fewer rows is not to be trusted
_FEW = 100  # with fewer, finding nothing says little
_MOST_OF_THE_LABEL = 0.7


def judge(samples: Mapping[str, Mapping[str, Floats]], count: int, *, has_history: bool) -> dict[str, Any]:
    """`content_adds` is None where there are too few test videos to tell."""
    model, channel, followers = (samples[name]["spearman"] for name in ("model", "channel", "followers"))
    low, high = interval(model - channel) or (0.0, 0.0)
    rival = "the channel's history" if has_history else "what is known without it"
    figures = f"Spearman {model[0]:.2f} against {channel[0]:.2f}, a difference of {low:+.2f} to {high:+.2f}"
    if count < _TOO_FEW or (count < _FEW and low <= 0):
        adds, verdict = None, f"There is too little data to tell whether content adds anything: {count} test videos."
    elif low > 0:
        adds, verdict = True, f"Content adds to {rival}: {figures}."
    elif high < 0:
        adds, verdict = False, f"Content adds nothing: this model does worse than {rival} ({figures})."
    else:
        adds, verdict = False, f"Content adds nothing that can be measured to {rival}: {figures}."
    if count >= _TOO_FEW and followers[0] >= _MOST_OF_THE_LABEL:
        verdict = f"Followers alone explain most of the label (Spearman {followers[0]:.2f}). {verdict}"
    return {
        "content_adds": adds,
        "content_gain": {"spearman": float(model[0] - channel[0]), "interval": [low, high]},
        "verdict": verdict,
    }
