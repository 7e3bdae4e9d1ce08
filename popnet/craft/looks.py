"""What can be measured of one picture, whatever it shows."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from popnet.craft.faces import Face, eye_hits, find_faces
from popnet.craft.lettering import text_lines
from popnet.media.scaling import Pixels

MEASURED_SIDE = 640  # a little over the size at which a thumbnail is seen
_SKETCH_SIDE, _FACE_SIDE, _SHARPNESS_SIDE, _TILES = 48, 96, 480, 6
_LEAST_FACE = 48  # pixels, for its eyes to be judged
_UNCHANGED = np.zeros(3), np.full(3, 24.0)  # levels, in each colour
_PLAIN_LEVELS, _BLACK = 12, 12
_LEAST_BAR = 4  # lines of the sketch
_SUBTITLES_BELOW, _OFF_CENTRE = 0.55, 0.15


def _differences(grey: np.ndarray, order: int) -> list[np.ndarray]:
    """Down, across and along both diagonals, of one shape."""
    inner, shifts = grey[1:-1, 1:-1], ((1, 0), (0, 1), (1, 1), (1, -1))

    def moved(down: int, right: int) -> np.ndarray:
        return grey[1 + down : len(grey) - 1 + down, 1 + right : grey.shape[1] - 1 + right]

    if order == 1:
        return [np.abs(moved(*shift) - inner) for shift in shifts]
    return [np.abs(moved(down, right) + moved(-down, -right) - 2 * inner) for down, right in shifts]


def _face_detail(face: Face, grey: np.ndarray) -> float:
    """Fine detail against contrast. The weakest direction counts, so that motion blur is caught; and the weaker of
    the eyes and the mouth, so that lettering across one is no help."""
    details = []
    for band in (face.part(0.15, 0.25, 0.85, 0.55), face.part(0.2, 0.58, 0.8, 0.92)):
        cut: np.ndarray = band.cut_from(grey).astype(np.float32)
        scale = min(1, _FACE_SIDE / ((face.right - face.left) * grey.shape[1]))
        size = [max(4, round(scale * side)) for side in cut.shape[::-1]]
        cut = cv2.resize(cut, size, interpolation=cv2.INTER_AREA)
        details.append(min(np.sqrt(np.mean(bends**2)) for bends in _differences(cut, 2)) / (cut.std() + 4))
    return float(min(details))


def by_tile(sketch: np.ndarray) -> np.ndarray:
    """[side, side, ...] to [tiles, values]."""
    side = _SKETCH_SIDE // _TILES
    return sketch.reshape(_TILES, side, _TILES, -1).swapaxes(1, 2).reshape(_TILES**2, -1)


def _tiles(grey: np.ndarray, lines: list[tuple[int, int, int, int]]) -> tuple[np.ndarray, np.ndarray]:
    """Each tile's sharpness, which is about 1 for crisp edges and falls with their width; and its weight, which is
    most for strong edges in the middle of the picture. Lettering is left out."""
    scale = min(1, _SHARPNESS_SIDE / max(grey.shape))
    tall, wide = (max(3, int(scale * side - 2) // _TILES) for side in grey.shape)  # of a tile
    pixels = cv2.resize(grey, (_TILES * wide + 2, _TILES * tall + 2), interpolation=cv2.INTER_AREA).astype(np.float32)
    counted = np.ones((_TILES * tall, 1), np.float32)
    for _, top, _, height in lines:
        counted[max(0, len(counted) * (top - height) // len(grey)) : len(counted) * (top + 2 * height) // len(grey)] = 0

    def strongest(order: int) -> np.ndarray:
        """[directions, tiles]."""
        tiles = (np.stack(_differences(pixels, order)) * counted).reshape(4, _TILES, tall, _TILES, wide).swapaxes(2, 3)
        return np.sort(tiles.reshape(4, _TILES**2, -1))[..., -1 - tall * wide // 70 :].mean(axis=-1)

    steps, bends = strongest(1), strongest(2)
    # A watermark has crisp edges too, but no bulk.
    bulk = by_tile(cv2.resize(grey, (_SKETCH_SIDE, _SKETCH_SIDE), interpolation=cv2.INTER_AREA)).std(axis=1)
    weights = (
        np.minimum(steps.min(axis=0) / 40, (bulk / 20) ** 2).clip(0, 1)
        * np.outer(*[np.hanning(_TILES + 2)[1:-1]] * 2).ravel()
    )
    return (bends / np.maximum(steps, 8)).min(axis=0), weights


@dataclass(frozen=True)
class Look:
    shape: tuple[int, int]
    sketch: np.ndarray  # [side, side, 3]
    darkest: float
    brightest: float
    tile_sharpness: np.ndarray  # [tiles]
    tile_weights: np.ndarray  # [tiles], from 0 to 1
    faces: list[Face]
    face_details: list[float]
    eye_hits: int | None  # of the largest face; None where its eyes cannot be judged
    subtitles: list[float]  # how far down each line is, in fractions

    @classmethod
    def of(cls, pixels: Pixels, *, all_poses: bool = True) -> "Look":
        grey, (height, width) = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), pixels.shape[:2]
        darkest, brightest = np.percentile(grey[::3, ::3], [0.5, 99.5])
        faces, lines = find_faces(pixels, all_poses=all_poses), text_lines(grey)
        tile_sharpness, tile_weights = _tiles(grey, lines)
        shows_eyes = faces and faces[0].tilt is not None and faces[0].cut_from(grey).shape[1] >= _LEAST_FACE
        return cls(
            shape=(height, width),
            sketch=cv2.resize(pixels, (_SKETCH_SIDE, _SKETCH_SIDE), interpolation=cv2.INTER_AREA),
            darkest=float(darkest),
            brightest=float(brightest),
            tile_sharpness=tile_sharpness,
            tile_weights=tile_weights,
            faces=faces,
            face_details=[_face_detail(face, grey) for face in faces],
            eye_hits=eye_hits(faces[0], grey) if shows_eyes else None,
            subtitles=[
                (top + tall / 2) / height
                for left, top, wide, tall in lines
                if top / height > _SUBTITLES_BELOW and abs((left + wide / 2) / width - 0.5) < _OFF_CENTRE
            ],
        )

    @cached_property
    def edges(self) -> float:
        """How much there is to see."""
        return float(self.tile_weights.sum())

    @cached_property
    def sharpness(self) -> float:
        return float(self.tile_sharpness @ self.tile_weights / max(self.edges, 1e-6))

    @property
    def plain_share(self) -> float:
        """Of the picture that has one colour."""
        distances = np.abs(self.sketch - np.median(self.sketch, axis=(0, 1))).max(axis=2)
        return float((distances <= _PLAIN_LEVELS).mean())

    @property
    def has_bar(self) -> bool:
        """One that trimming leaves, since a caption stands in it: black lines that end all at once."""
        grey = self.sketch.max(axis=2)
        for lines in (grey, grey[::-1]):
            lit = (lines > _BLACK).mean(axis=1)
            edge = int(np.argmax(lit > 0.95))
            if edge >= _LEAST_BAR and (lines[: edge - 1, [0, -1]] <= _BLACK).mean() > 0.95:
                return True
        return False

    def change_to(self, other: "Look") -> float:
        """The share of the picture that is visibly different."""
        return 1 - cv2.countNonZero(cv2.inRange(cv2.absdiff(self.sketch, other.sketch), *_UNCHANGED)) / _SKETCH_SIDE**2
