import copy
import hashlib
import io
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from popnet import PopnetError
from popnet.encoders.ngrams import character_grams, word_grams
from popnet.encoders.subwords import Subwords
from popnet.encoders.word_files import parse_vectors, prepared_words, resolved_words
from popnet.encoders.words import Words
from popnet.settings import compose_settings


def test_tokens_may_hold_spaces_and_unicode_whitespace():
    tokens = ["\x85", ". . .", ".\xa0.\xa0.", "2020", "at 5"]
    words, vectors = parse_vectors([f"{token} {index} 0.5 -1\n" for index, token in enumerate(tokens)], "f")
    assert words == tokens
    assert vectors.tolist() == [[index, 0.5, -1] for index in range(5)]


def test_fasttexts_header_is_no_word():
    assert parse_vectors(["2 2\n", "a 1 2 \n", "b 3 4 \n"], "f")[0] == ["a", "b"]


@pytest.mark.parametrize("lines", [["<html>\n"], ["a 1 2\n", "b 1\n"], []])
def test_a_file_that_is_not_vectors_is_refused(lines):
    with pytest.raises(PopnetError, match=r"^f"):
        parse_vectors(lines, "f")


def test_glove_is_never_swapped_for_subwords(glove):
    with pytest.raises(PopnetError, match="Add words=glove"):
        prepared_words(compose_settings(glove[1:]).words)


@pytest.mark.parametrize("headline", ["Don't miss  THIS!", "加州闹独立，大漂亮 OK", "سر الحديقة 🧑‍🍳", "ﬁne …"])
def test_words_cover_the_headline_and_account_for_every_token(headline, glove):
    for overrides in ([], glove):
        words = Words(prepared_words(resolved_words(compose_settings(overrides).words)), 48)
        split = words.split(headline)
        assert "".join(headline[word.start : word.end] for word in split) == headline.replace(" ", "")
        assert sum(word.tokens for word in split) == words.encode([headline]).lengths[0]


def test_hashed_ngrams_match_scikit_learns():
    texts = ["The cat sat on the mat", "the cat", None, "A dog sat on The cat", "été"]
    padded = [f" {text} " if text else "" for text in texts]
    pairs = [
        (word_grams, (1, 2), CountVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), binary=True)),
        (
            character_grams,
            (2, 3, 4),
            CountVectorizer(analyzer="char", ngram_range=(2, 4), lowercase=False, binary=True),
        ),
    ]
    for grams, sizes, vectoriser in pairs:
        ours, theirs = grams(pl.Series(texts), sizes), vectoriser.fit_transform(padded)
        np.testing.assert_array_equal((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray())


@pytest.fixture
def hub(tmp_path):
    """A stand-in for Hugging Face on loopback, and a process that fetches GloVe from it."""

    class Handler(BaseHTTPRequestHandler):
        body = b""

        def do_HEAD(self):
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", hashlib.sha256(self.body).hexdigest())
            self.send_header("Content-Length", str(len(self.body)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
    environment |= {"HF_HOME": str(tmp_path / "hub"), "POPNET_MODELS": str(tmp_path / "models")}
    script = (
        "import sys; from popnet.encoders.word_files import *; from popnet.settings import *;"
        "print((prepared_words(resolved_words(compose_settings(['words=glove', *sys.argv[1:]]).words))"
        " / 'words.json').read_text())"
    )

    def fetch(body, *overrides):
        Handler.body = body
        return subprocess.run(
            [sys.executable, "-c", script, *overrides],
            capture_output=True,
            text=True,
            env=os.environ | environment,
            timeout=60,
        )

    yield fetch
    server.shutdown()


def test_a_bad_download_is_not_reused(hub, tmp_path):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("glove.6B.300d.txt", "the 1 2\ncat 3 4\n")
    for bad in (b"<html>Sorry</html>", file.getvalue()[:60]):
        assert "arrived damaged" in hub(bad).stderr
        assert not list((tmp_path / "hub").rglob("*.zip"))
    assert hub(file.getvalue()).stdout.strip() == '["the", "cat"]'
    (kept,) = (tmp_path / "hub").rglob("*.zip")
    assert "is no file in a zip" in hub(b"", "words.file=glove.6B.zip/typo.txt").stderr
    assert kept.read_bytes() == file.getvalue()


@pytest.fixture(scope="module")
def tokenizers():
    path = prepared_words(resolved_words(compose_settings().words)) / "tokenizer.json"
    (whole := Subwords(path)).compile()
    return Subwords(path), whole


PARTS = ["Five soups", "<mask>", "</s>", "<unk>", "<0xC3>", " ", "\n", "ﬁ①Ｆ", "e\u0301", "今日のスープ", "🤯", "▁"]


@given(st.lists(st.lists(st.sampled_from(PARTS) | st.text(max_size=8)).map("".join), max_size=4))
def test_an_excerpt_of_the_vocabulary_gives_the_ids_of_the_whole(tokenizers, texts):
    fresh, whole = copy.copy(tokenizers[0]), tokenizers[1]
    assert fresh.ids(texts) == whole.ids(texts) and fresh.marks == (0, 2)
    assert "_whole" not in vars(fresh) and "_whole" in vars(whole)
