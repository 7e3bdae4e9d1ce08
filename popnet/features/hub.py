"""Pretrained weights from Hugging Face."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from popnet.errors import PopnetError

T = TypeVar("T")


def load_from_hub(repository: str, file: str, revision: str, load: Callable[[Path], T], remedy: str = "") -> T:
    """`load` of the downloaded file. A copy that does not load is fetched once more, and is never kept."""
    from huggingface_hub import hf_hub_download

    for again in (False, True):
        try:
            path = Path(hf_hub_download(repository, file, revision=revision, force_download=again))
        except Exception as error:  # the client raises its own errors, its transport's and the system's
            raise PopnetError(
                f"{file} could not be downloaded from {repository} on Hugging Face ({type(error).__name__}). "
                f"Check the connection and run again{remedy}."
            ) from error
        try:
            return load(path)
        except Exception as error:  # each format has its own
            if isinstance(error, OSError) and error.errno:
                raise
            failure = error
    path.resolve().unlink()
    path.unlink(missing_ok=True)
    raise PopnetError(f"{file} from {repository} arrived damaged and was deleted. Run again{remedy}.") from failure
