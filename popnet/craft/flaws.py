"""Which pictures would make a poor thumbnail, and why. Most flaws show best against other takes of the same shot."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from popnet.craft.faces import Face
from popnet.craft.looks import Look, by_tile

# How much each one speaks against a picture.
SEVERITY = {
    "black": 32,
    "flat": 32,
    "end card": 16,
    "nothing in view": 8,
    "mid-transition": 8,
    "blurred": 8,
    "face unclear": 8,
    "face cut off": 2,
    "no open eyes": 2,
    "subtitles": 1,
    "black bars": 1,
}
UNFIT = 8  # such a frame is never taken only to make up the number

_BLACK, _FLAT, _ALIKE_LEVELS = 32, 24, 12  # grey levels
_CRISP, _BLURRED, _BLURRED_FACE, _SHARE_OF_USUAL = 1.05, 0.33, 0.075, 0.75
# A take is blurred below this share of another's sharpness. The more of the picture differs, the more may that.
_CHANGES, _SHARES_OF_SHARPNESS, _SHARES_OF_FACE_DETAIL = (0.0, 0.1, 0.5), (0.88, 0.82, 0.75), (0.9, 0.75, 0.6)
_SHARE_OF_A_TILE, _SMEARED_WEIGHT, _SHARE_OF_EDGES = 0.65, 0.4, 0.5
_SAME_SHOT, _SAME_POSE = 0.6, 0.25  # the most of a picture that differs
_NEIGHBOURS = 24  # on either side
_NEIGHBOURS_WITHIN = 1.1  # seconds, from the frame before to the frame after
_OPEN_HITS = 25
_SHARE_OF_HITS, _OVERHANG = 0.6, 0.06
_CARD_PLAIN, _SCENE_PLAIN = 0.7, 0.5


@dataclass(frozen=True)
class Judgement:
    flaws: list[str]
    merit: float  # orders pictures whose flaws weigh the same
    faces: list[Face]  # the picture's own, or those of the take most like it

    @property
    def severity(self) -> int:
        return sum(SEVERITY[flaw] for flaw in self.flaws)


Takes = list[tuple[float, Look]]  # of the same shot, each with how much of it differs; the most alike first


def _is_blurred(look: Look, takes: Takes, least_sharpness: float) -> bool:
    """A face is the subject, whatever is sharp or soft around it."""
    if look.face_details[0] < _BLURRED_FACE if look.faces else look.sharpness < least_sharpness:
        return True
    for change, other in takes:
        faces = itertools.product(
            zip(look.faces, look.face_details, strict=True), zip(other.faces, other.face_details, strict=True)
        )
        share = np.interp(change, _CHANGES, _SHARES_OF_FACE_DETAIL)
        if any(own < share * theirs for (face, own), (twin, theirs) in faces if face.is_like(twin)):
            return True
        if not look.faces and look.sharpness < np.interp(change, _CHANGES, _SHARES_OF_SHARPNESS) * min(
            other.sharpness, _CRISP
        ):
            return True
        # Where little else has changed, one smeared part shows, however crisp the rest is.
        if change < _SAME_POSE and look.sharpness < other.sharpness:
            is_smeared = look.tile_sharpness < _SHARE_OF_A_TILE * np.minimum(other.tile_sharpness, _CRISP)
            is_alike = by_tile(cv2.absdiff(look.sketch, other.sketch)).mean(axis=1) < _ALIKE_LEVELS
            if other.tile_weights[is_smeared & is_alike].sum() > _SMEARED_WEIGHT:
                return True
    return False


def _hidden_faces(look: Look, takes: Takes, beside: Sequence[Look]) -> list[Face]:
    """Those that a smear, a hand or a turn hides from the detector. `beside` are the frames just before and after."""

    def shows_more(other: Look) -> bool:
        if other.eye_hits is None:
            return False
        main = other.faces[0]
        return not any(
            face.tilt is not None and (face.is_like(main) or face.area > 0.7 * main.area) for face in look.faces
        )

    showing = [(change, other) for change, other in takes if shows_more(other)]
    if showing and (2 * len(showing) > len(takes) or (showing[0][0] < _SAME_POSE and look.eye_hits is None)):
        return showing[0][1].faces
    return beside[0].faces if not look.faces and beside and all(other.faces for other in beside) else []


def _has_closed_eyes(look: Look, takes: Takes) -> bool:
    """Against other takes of the same face, since the cascades also miss eyes behind glasses."""
    if look.eye_hits is None:
        return False
    hits = [
        other.eye_hits
        for _, other in takes
        if other.eye_hits and other.faces[0].is_like(look.faces[0]) and other.face_details[0] > look.face_details[0] / 2
    ]
    when_open = np.quantile(hits, 0.75) if hits else 0
    return bool(when_open >= _OPEN_HITS and look.eye_hits < _SHARE_OF_HITS * when_open)


def _is_blend(before: Look, frame: Look, after: Look) -> bool:
    """A dissolve or a fade is a mixture of its neighbours; motion and cuts are not."""
    change, step = (look.sketch.astype(np.float32).ravel() - before.sketch.ravel() for look in (after, frame))
    size = float(change @ change)
    if size < len(change) * 20**2:
        return False
    share = float(step @ change) / size
    rest = step - share * change
    return 0.12 < share < 0.88 and float(rest @ rest) < 0.2 * min(share, 1 - share) ** 2 * size


def _end_card_start(looks: Sequence[Look]) -> int:
    """Where the plain frames begin that close a video whose scenes are not plain."""
    start = len(looks)
    while start and not looks[start - 1].faces and looks[start - 1].plain_share > _CARD_PLAIN:
        start -= 1
    has_scenes = 0 < start < len(looks) and np.median([look.plain_share for look in looks[:start]]) < _SCENE_PLAIN
    return start if has_scenes else len(looks)


def _merit(look: Look, typical: float) -> float:
    """Sharp, well lit, like the rest of the video, and with a large, clear face that looks out."""
    merit = min(look.sharpness, 1.2) + 0.4 * (look.brightest - look.darkest) / 255 + 0.5 * typical
    if look.faces:
        merit += 0.4 + 2 * min(look.faces[0].area, 0.1) + 2 * min(look.face_details[0], 0.3)
        merit += min(look.eye_hits or 0, 90) / 300
    return merit


def _judge(look: Look, before: Sequence[Look], after: Sequence[Look], *, is_still: bool) -> Judgement:
    others = [*before, *after]
    changes = sorted(((look.change_to(other), other) for other in others), key=lambda pair: pair[0])
    takes = [(change, other) for change, other in changes if change < _SAME_SHOT]
    merit = _merit(look, 0 if is_still else len(takes) / max(1, len(others)))
    if look.brightest - look.darkest < _FLAT or look.brightest < _BLACK:
        return Judgement(["black" if look.brightest < _BLACK else "flat"], merit, [])
    hidden = _hidden_faces(look, takes, [before[-1], after[0]] if before and after and not is_still else [])
    usual_edges = np.median([other.edges for _, other in takes]) if takes and not is_still else 0
    usual_sharpness = np.median([other.sharpness for other in others]) if others and not is_still else 0
    found = {
        "blurred": _is_blurred(look, takes, max(_BLURRED, _SHARE_OF_USUAL * min(usual_sharpness, _CRISP))),
        "nothing in view": not look.faces and look.edges < _SHARE_OF_EDGES * usual_edges,
        "face unclear": bool(hidden),
        "face cut off": any(face.overhang > _OVERHANG for face in look.faces[:1]),
        "no open eyes": _has_closed_eyes(look, takes),
        "subtitles": bool(look.subtitles),
        "black bars": look.has_bar,
    }
    return Judgement([flaw for flaw, has in found.items() if has], merit, look.faces or hidden)


def judge(looks: Sequence[Look], times: Sequence[float] | None = None, *, to_the_end: bool = True) -> list[Judgement]:
    """Of still pictures, or of a video's frames at rising `times`."""
    judgements = [
        _judge(look, looks[max(0, at - _NEIGHBOURS) : at], looks[at + 1 : at + 1 + _NEIGHBOURS], is_still=times is None)
        for at, look in enumerate(looks)
    ]
    if times is None:
        return judgements
    card = _end_card_start(looks) if to_the_end else len(looks)
    for at, judgement in enumerate(judgements):
        has_neighbours = 0 < at < len(looks) - 1 and times[at + 1] - times[at - 1] <= _NEIGHBOURS_WITHIN
        if judgement.severity >= SEVERITY["flat"]:
            continue
        if at >= card:
            judgement.flaws.insert(0, "end card")
        elif has_neighbours and _is_blend(*looks[at - 1 : at + 2]):
            judgement.flaws.insert(0, "mid-transition")
    return judgements
