"""Pretrained weights from Hugging Face."""

import json
import re
import zipfile
import zlib
from pathlib import Path

from safetensors import SafetensorError, safe_open

from popnet.encoders.folders import is_unwritable
from popnet.errors import PopnetError

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The revision of each where the settings give none. Any other repository starts from its main branch.
PINNED = {
    "timm/resnet50.tv_in1k": "78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "timm/vit_base_patch32_clip_224.openai": "a6f597a30f7b82c51704746581f9a4e41421e878",
    "timm/ViT-B-16-SigLIP2": "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
CLIP, SIGLIP2 = "vit_base_patch32_clip_quickgelu_224.openai", "vit_base_patch16_siglip_224.v2_webli"
# The backbones that come with a text tower. Their repositories hold both towers, in open_clip's format.
TWO_TOWERS = {CLIP: "timm/vit_base_patch32_clip_224.openai", SIGLIP2: "timm/ViT-B-16-SigLIP2"}
BOTH_TOWERS_FILE = "open_clip_model.safetensors"
_LONGEST_WAIT = 86_400  # seconds. A huge timeout, set to mean none, overflows in httpcore2 while it connects


def _is_whole(path: Path) -> bool:
    """Whether the file is what its ending says. What it holds is for the caller to judge."""
    try:
        if path.suffix == ".safetensors":
            with safe_open(path, "np"):
                return True
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
        if path.suffix == ".json":
            json.loads(path.read_bytes())
    except (SafetensorError, zipfile.BadZipFile, zlib.error, ValueError):
        return False
    return True


def _download(repository: str, file: str, revision: str, remedy: str, *, again: bool) -> Path:
    from huggingface_hub import constants, hf_hub_download

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    try:
        return Path(hf_hub_download(repository, file, revision=revision, force_download=again))
    except Exception as error:  # the client raises its own errors, its transport's and the system's
        if is_unwritable(error):
            raise PopnetError(
                f"Downloads cannot be saved in {constants.HF_HUB_CACHE}. Set HF_HOME to a folder that you can write to."
            ) from error
        raise PopnetError(
            f"{file} could not be downloaded from {repository} on Hugging Face ({type(error).__name__}). "
            f"Check the names and the connection, and run again{remedy}."
        ) from error


def from_hub(repository: str, file: str, revision: str, remedy: str = "") -> Path:
    """Other programs share the cache, so the only file ever deleted is one that this call fetched damaged."""
    for again in (False, True):
        if _is_whole(path := _download(repository, file, revision, remedy, again=again)):
            return path
    path.resolve().unlink()
    path.unlink(missing_ok=True)
    raise PopnetError(f"{file} from {repository} arrived damaged and was deleted. Run again{remedy}.")


def is_commit(revision: str | None) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40}", revision or ""))


def commit_of(repository: str, file: str, revision: str | None, remedy: str = "") -> str:
    """The commit that a branch or a tag stands for now, which names the file's folder in the cache."""
    path = _download(repository, file, revision or "main", remedy, again=False)
    return path.parents[len(Path(file).parts) - 1].name
