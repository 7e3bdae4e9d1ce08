"""Where MediaPipe's face mesh finds faces, twice a second. These labels are a model's, and only judge popnet's picks.

It needs an environment of its own, with mediapipe==0.10.14 and av:
python scripts/measure/face_labels.py OUT.json FILE ...
"""

import json
import sys

import av
import numpy as np
from mediapipe.python.solutions.face_mesh import FaceMesh

EYES = ((33, 133, 159, 145), (362, 263, 386, 374))  # two corners, and the upper and lower lid
MOUTH = (61, 291, 17)


def faces_in(mesh: FaceMesh, pixels: np.ndarray) -> list[dict[str, object]]:
    """Largest first. `box` and `features`, which holds eyes and mouth, are left, top, right and bottom in pixels."""
    faces = []
    for face in mesh.process(pixels).multi_face_landmarks or ():
        points = np.array([(point.x, point.y) for point in face.landmark]) * pixels.shape[1::-1]
        features = points[[*EYES[0], *EYES[1], *MOUTH]]
        gaps = [np.linalg.norm(points[[a, c]] - points[[b, d]], axis=1) for a, b, c, d in EYES]
        faces.append(
            {
                "box": [*points.min(axis=0), *points.max(axis=0)],
                "features": [*features.min(axis=0), *features.max(axis=0)],
                "openness": float(np.mean([height / width for width, height in gaps])),
            }
        )
    return sorted(faces, key=lambda face: face["box"][0] - face["box"][2])


def main() -> None:
    mesh, labels = FaceMesh(static_image_mode=True, max_num_faces=4, refine_landmarks=True), {}
    for path in sys.argv[2:]:
        labels[path], due = [], 0.0
        with av.open(path) as video:
            for frame in video.decode(video=0):
                if (time := frame.time or 0.0) >= due:
                    labels[path].append({"time": time, "faces": faces_in(mesh, frame.to_ndarray(format="rgb24"))})
                    due += 0.5
    with open(sys.argv[1], "w", encoding="utf-8") as file:  # noqa: PTH123
        json.dump(labels, file)


if __name__ == "__main__":
    main()
