"""Pictures that could be the thumbnail, and the choice among them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from popnet.craft.cropping import around_faces, fits
from popnet.craft.flaws import UNFIT, Judgement
from popnet.craft.looks import Look

_VISIBLY_DIFFERENT, _ANOTHER_SHOT = 0.1, 0.7  # the share of the picture that differs


@dataclass(frozen=True)
class Candidate:
    source: Path
    time: float | None  # None for a ready-made picture
    look: Look
    judgement: Judgement
    score: float  # 0 where craft alone chooses

    def place(self) -> str:
        return self.source.name[:22] if self.time is None else f"{int(self.time // 60)}:{self.time % 60:04.1f}"

    def for_aspect(self, aspect: float | None) -> "Candidate":
        """With the flaws that its crop will have, as far as faces settle the crop."""
        faces, flaws, (height, width) = self.judgement.faces, self.judgement.flaws, self.look.shape
        if aspect is None or not faces:
            return self
        rows, _ = around_faces(height, width, aspect, faces)
        if not any(rows.start < line * height < rows.stop for line in self.look.subtitles):
            flaws = [flaw for flaw in flaws if flaw != "subtitles"]
        if not fits(faces[0], height, width, aspect) and "face cut off" not in flaws:
            flaws = [*flaws, "face cut off"]
        return replace(self, judgement=replace(self.judgement, flaws=flaws))

    def is_apart_from(self, other: "Candidate", seconds: float) -> bool:
        change = self.look.change_to(other.look)
        is_later = abs((self.time or 0) - (other.time or 0)) >= seconds
        return change >= _ANOTHER_SHOT or (change >= _VISIBLY_DIFFERENT and is_later)


def best_first(candidate: Candidate) -> tuple[float, ...]:
    return candidate.judgement.severity, -round(candidate.score, 5), -candidate.judgement.merit


def best_and_different(candidates: Sequence[Candidate], count: int, seconds: float) -> list[Candidate]:
    """Flawed frames wait until the sound ones are used up. Picks from one shot lie `seconds` apart if they can."""
    picks: list[Candidate] = []
    for severity, equals in itertools.groupby(sorted(candidates, key=best_first), lambda each: each.judgement.severity):
        if picks and severity >= UNFIT > picks[0].judgement.severity:
            break
        for gap, candidate in itertools.product((seconds, seconds / 3, 0), list(equals)):
            is_blank = bool(picks) and bool({"black", "flat"} & set(candidate.judgement.flaws))
            if len(picks) < count and not is_blank and all(candidate.is_apart_from(pick, gap) for pick in picks):
                picks.append(candidate)
    return picks
