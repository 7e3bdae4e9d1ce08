"""The sentence that ends every evaluation: does content add anything?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from popnet.evaluation.metrics import interval
from popnet.evaluation.pairs import Floats
from popnet.results import Gain

_TOO_FEW = 30  # a bootstrap of fewer rows is not to be trusted
_FEW = 100  # with fewer, finding nothing says little
_TOO_FEW_UNITS, _FEW_UNITS = 2.5, 10
_MOST_OF_THE_LABEL = 0.7


@dataclass(frozen=True)
class Verdict:
    """`adds` is None where the test rows cannot tell. Where it is False, no input may be called shown to help."""

    adds: bool | None
    sentence: str
    gain: Gain


def judge(
    samples: Mapping[str, Mapping[str, Floats]],
    count: int,
    units: float,
    *,
    proven: Sequence[str],
    has_history: bool,
    has_baseline: bool,
) -> Verdict:
    """`units` is how many of the videos are independent; `proven` are the inputs that helped on validation rows."""
    model, channel, followers = (samples[name]["spearman"] for name in ("model", "channel", "followers"))
    low, high = interval(model - channel, -2, 2) or (0.0, 0.0)
    rival = "the channel's history" if has_history else "what is known without it"
    figures = f"Spearman {model[0]:.2f} against {channel[0]:.2f}, a difference of {low:+.2f} to {high:+.2f}"
    too_little = f"There is too little data to tell whether content adds anything: {count:,} test videos"
    adds = None
    if count < _TOO_FEW or (count < _FEW and low <= 0):
        sentence = f"{too_little}."
    elif units < _TOO_FEW_UNITS or (units < _FEW_UNITS and low <= 0):
        sentence = f"{too_little}, from few channels."
    elif low > 0:
        adds, sentence = True, f"Content adds to {rival}: {figures}."
        sentence += "" if proven else " Which input does it, the validation rows could not tell."
    elif proven and not (has_baseline and high < 0):
        if high < 0:
            sentence = f"This model leaves out the baseline, and does worse than that alone: {figures}."
        else:
            sentence = f"The test videos neither confirm nor rule out that content adds to {rival}: {figures}."
    elif high < 0:
        adds, sentence = False, f"Content adds nothing: this model does worse than {rival} ({figures})."
    else:
        adds, sentence = False, f"Content adds nothing that can be measured to {rival}: {figures}."
    if count >= _TOO_FEW and followers[0] >= _MOST_OF_THE_LABEL:
        sentence = f"Followers alone explain most of the label (Spearman {followers[0]:.2f}). {sentence}"
    return Verdict(adds, sentence, {"spearman": float(model[0] - channel[0]), "interval": [low, high]})
