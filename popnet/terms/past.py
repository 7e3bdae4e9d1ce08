"""A history, with what the baseline works out from it once."""

import threading
from functools import cached_property
from typing import Any

import polars as pl

from popnet.data.history import History
from popnet.inputs.collection import Inputs
from popnet.terms.baseline import Baseline, Expectation, Floats, drifted
from popnet.unusual.styles import Styles


class Past:
    def __init__(self, history: History, baseline: Baseline) -> None:
        self.history, self._baseline = history, baseline
        # These are averaged over a channel's past as its outcomes are: see `Expectation.usual_content`.
        self.content_columns = [name for name in history.frame.columns if name.endswith("_content")]
        self.memos: dict[str, Any] = {}  # what a term has worked out from this history, by the term's name
        self._last = threading.local()
        self._styles: Styles | None = None

    @cached_property
    def surprises(self) -> Floats:
        return self._baseline.surprises(self.history)

    @cached_property
    def _remembered(self) -> Floats:
        content = self.history.frame.select(self.content_columns).to_numpy() if self.content_columns else None
        return self._baseline.remembered(self.history, content)

    def styles(self, inputs: Inputs) -> Styles | None:
        """None for a run without headlines."""
        if self._styles is None and (headline := inputs.headline):
            lexicon = headline.lexicon if inputs.encoded else None
            self._styles = Styles(self.history, self.surprises, headline.columns[0].name, lexicon)
        return self._styles

    def expect(self, frame: pl.DataFrame) -> Expectation:
        """The model and its terms each ask about the same frame, so each thread keeps its last answer."""
        if getattr(last := self._last, "frame", None) is not frame:
            expectation = self._baseline(frame, self.history, self._remembered)
            last.frame, last.expectation = frame, drifted(expectation, frame, self.history, self.surprises)
        return last.expectation
