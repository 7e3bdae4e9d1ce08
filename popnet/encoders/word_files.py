"""Prepares word vectors as a folder.

It has words.json (whole words) or tokenizer.json (subwords), and vectors.npy or, for contextual vectors, the model.
"""

import io
import json
import shutil
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from popnet.console import note
from popnet.encoders.folders import prepared
from popnet.encoders.hub import PINNED, commit_of, from_hub, is_commit
from popnet.errors import MediaError, PopnetError
from popnet.media.files import content_key
from popnet.settings import WordSettings

_GLOVE_REMEDY = ", or give a file of vectors with words.path=FILE"


def resolved_words(settings: WordSettings) -> WordSettings:
    """With a commit as its revision, unless the vectors are the user's own. A kind that is still open is subword."""
    settings = replace(settings, kind=settings.kind.replace("auto", "subword"))
    revision = settings.revision or PINNED.get(settings.repository)
    if settings.path is None and not is_commit(revision):
        is_glove = settings.kind == "glove"
        file, remedy = (settings.file.partition("/")[0], _GLOVE_REMEDY) if is_glove else ("tokenizer.json", "")
        revision = commit_of(settings.repository, file, revision, remedy)
    return replace(settings, revision=None if settings.path else revision)


def prepared_words(settings: WordSettings) -> Path:
    """`settings` are resolved."""
    make = _prepare_glove if settings.kind == "glove" else _prepare_subwords
    if settings.path is None:
        name = f"{settings.kind}-{settings.repository}-{settings.file}-{str(settings.revision)[:12]}"
        return prepared(name, partial(make, settings))
    path = Path(settings.path).expanduser()
    if settings.kind != "glove" and path.is_file():
        raise PopnetError(
            f"words.path={path} is a file, but words={settings.kind} needs a model's folder. Add words=glove."
        )
    try:
        key = content_key(path if settings.kind == "glove" else path / settings.file)
    except MediaError as error:
        raise PopnetError(f"words.path={path} cannot be used: {error}.") from error
    return prepared(f"{settings.kind}-{key}", partial(make, settings))


def _save_vectors(vectors: NDArray[np.float32], folder: Path) -> None:
    """Rows are brought to one length, so that every source suits the same network. A last, zero row means unknown."""
    table = np.zeros((len(vectors) + 1, vectors.shape[1]), np.float16)
    lengths = np.sqrt(np.einsum("vw,vw->v", vectors, vectors) / vectors.shape[1])
    np.divide(vectors, np.maximum(lengths, 1e-6)[:, None], out=table[:-1], casting="same_kind")
    np.save(folder / "vectors.npy", table)


def _prepare_subwords(settings: WordSettings, folder: Path) -> None:
    def copy_tokenizer(path: Path) -> None:
        plain = json.dumps(json.loads(path.read_bytes()) | {"padding": None, "truncation": None}, ensure_ascii=False)
        Tokenizer.from_str(plain)
        (folder / "tokenizer.json").write_text(plain, encoding="utf-8")

    def copy_weights(path: Path) -> None:
        with safe_open(path, "np") as weights:
            name = next(name for name in weights.keys() if name.endswith("word_embeddings.weight"))  # noqa: SIM118
            if settings.kind == "subword":
                _save_vectors(weights.get_tensor(name), folder)
            else:
                shutil.copyfile(path, folder / "model.safetensors")

    def copy_config(path: Path) -> None:
        (folder / "config.json").write_text(json.dumps(json.loads(path.read_bytes())))

    steps = [("tokenizer.json", copy_tokenizer), (settings.file, copy_weights)]
    if settings.kind == "contextual":
        steps.append(("config.json", copy_config))
    for file, step in steps:
        if settings.path is None:
            source, path = settings.repository, from_hub(settings.repository, file, str(settings.revision))
        else:
            source, path = f"words.path={settings.path}", Path(settings.path).expanduser() / file
        try:
            step(path)
        except (StopIteration, SafetensorError, FileNotFoundError, ValueError) as error:
            raise PopnetError(
                f"{source} needs a BERT model's {file}. words.file names its weights, as safetensors."
            ) from error
    if settings.kind == "contextual":
        config = json.loads((folder / "config.json").read_bytes())
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise PopnetError(f"words=contextual reads BERT models, and this is {config.get('model_type')}.")


def _prepare_glove(settings: WordSettings, folder: Path) -> None:
    note("Reading the word vectors. This happens once.")
    archive, _, member = settings.file.partition("/")

    if settings.path is None:
        path = from_hub(settings.repository, archive, str(settings.revision), _GLOVE_REMEDY)
        try:
            with zipfile.ZipFile(path) as files, io.TextIOWrapper(files.open(member), "utf-8", newline="\n") as lines:
                words, vectors = parse_vectors(lines, member)
        except (KeyError, zipfile.BadZipFile) as error:
            raise PopnetError(f"The setting words.file is {settings.file}, which is no file in a zip.") from error
    else:
        with Path(settings.path).expanduser().open(encoding="utf-8-sig", errors="replace", newline="\n") as lines:
            words, vectors = parse_vectors(lines, settings.path)
    (folder / "words.json").write_text(json.dumps(words), encoding="utf-8")
    _save_vectors(vectors, folder)


def parse_vectors(lines: Iterable[str], source: str) -> tuple[list[str], NDArray[np.float32]]:
    """GloVe's or fastText's text format. Numbers are taken from the right, since a token may hold spaces."""
    words, vectors, width = [], [], 0
    for row, line in enumerate(lines, 1):
        cells = line.rstrip(" \r\n").split(" ")
        if cells == [""]:
            continue
        if row == 1 and len(cells) == 2 and all(cell.isdigit() for cell in cells):  # fastText's count and width
            continue
        try:
            width = width or next(count for count, cell in enumerate([*cells[:0:-1], ""]) if not _is_number(cell))
            vector = np.array(cells[1:][-width:], np.float32)
            if not width or len(vector) != width or not np.isfinite(vector).all():
                raise ValueError
        except ValueError as error:
            raise PopnetError(f"{source}, row {row}: expected a word and then {width or 'its'} numbers.") from error
        words.append(" ".join(cells[:-width]))
        vectors.append(vector)
    if not words:
        raise PopnetError(f"{source} holds no word vectors.")
    return words, np.stack(vectors)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
