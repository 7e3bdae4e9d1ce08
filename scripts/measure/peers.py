"""The alternatives to `popnet extract`: for videos, the same 18 frames through ResNet50; for pictures, CLIP.

python peers.py usual|strongest|timm MODEL OUT FILE...
"""

import sys
from multiprocessing import get_context

import numpy as np

TIMES = [index / 3 for index in range(18)]
_session = None


def usual(weights: str, paths: list[str]) -> list[np.ndarray]:
    """What most people write: OpenCV, and eager torchvision in fp32 on all cores."""
    import cv2
    import torch
    import torchvision
    from safetensors.torch import load_file

    model = torchvision.models.resnet50()
    model.load_state_dict(load_file(weights))
    model.fc = torch.nn.Identity()
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    features = []
    for path in paths:
        capture, frames = cv2.VideoCapture(path), []
        wanted = {round(time * capture.get(cv2.CAP_PROP_FPS)) for time in TIMES}
        for index in range(max(wanted) + 1):
            if capture.grab() and index in wanted:
                frames.append(cv2.cvtColor(cv2.resize(capture.retrieve()[1], (224, 224)), cv2.COLOR_BGR2RGB))
        with torch.no_grad():
            features.append(
                model.eval()(normalise(torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 255)).numpy()
            )
    return features


def eager_timm(weights: str, paths: list[str]) -> list[np.ndarray]:
    """timm's own model and transform in fp32, in batches, on all cores."""
    import timm
    import torch
    from PIL import Image

    overlay = {"file": weights, "custom_load": False}
    model = timm.create_model("vit_base_patch32_clip_quickgelu_224.openai", True, pretrained_cfg_overlay=overlay).eval()
    transform, features = timm.data.create_transform(**timm.data.resolve_model_data_config(model)), []
    for first in range(0, len(paths), 32):
        batch = torch.stack([transform(Image.open(path).convert("RGB")) for path in paths[first : first + 32]])
        with torch.inference_mode():
            features.extend(model(batch).numpy())
    return features


def _start(graph: str) -> None:
    global _session
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    _session = onnxruntime.InferenceSession(graph, options)


def _one(path: str) -> np.ndarray:
    import av

    frames = []
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for frame in container.decode(video=0):
            if frame.time >= TIMES[len(frames)] - 1e-3:
                frames.append(frame.to_ndarray(width=224, height=224, format="rgb24"))
                if len(frames) == len(TIMES):
                    break
    return _session.run(None, {"pixels": np.stack(frames)})[0].mean(axis=(1, 2))


def strongest(graph: str, paths: list[str]) -> list[np.ndarray]:
    """Plain PyAV and ONNX Runtime in fp32, one process for each core."""
    with get_context("spawn").Pool(initializer=_start, initargs=[graph]) as pool:
        return pool.map(_one, paths, chunksize=1)


if __name__ == "__main__":
    peer, model, out, *files = sys.argv[1:]
    np.save(out, {"usual": usual, "strongest": strongest, "timm": eager_timm}[peer](model, files))
