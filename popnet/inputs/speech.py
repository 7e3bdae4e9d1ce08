"""What is said in the opening: a transcript from the table or, with `whisper`, from the video."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import polars as pl

from popnet.encoders import whisper
from popnet.encoders.hub import commit_of, from_hub, is_commit
from popnet.errors import require_extra
from popnet.inputs.context import TextInput
from popnet.inputs.protocol import Column
from popnet.inputs.readings import Readings


@dataclass(kw_only=True, eq=False)
class Speech(TextInput):
    columns = (Column("transcript", "what is said", spellings=("transcription", "speech"), source="video"),)
    variance, phrase_lengths = 0.3, (1, 2)

    whisper: str | None = None  # a repository of the hub, such as openai/whisper-base
    revision: str | None = None

    @property
    def sources(self) -> list[str]:
        return super().sources if self.whisper else []

    @cached_property
    def _commit(self) -> str:
        require_extra("whisper", "speech")
        given = self.revision
        return str(given) if is_commit(given) else commit_of(str(self.whisper), whisper.FILES[0], given)

    def recipe(self) -> dict[str, Any]:
        if not self.whisper:
            return {}
        return {"speech": self.whisper, "revision": self._commit, "seconds": self.settings.features.seconds}

    def resolved_settings(self) -> dict[str, Any]:
        return {f"inputs.{self.name}.revision": self._commit} if self.whisper else {}

    @cached_property
    def _reader(self) -> tuple[Readings, Callable[[str], str]]:
        config, weights = (from_hub(str(self.whisper), file, self._commit) for file in whisper.FILES)
        job = partial(whisper.transcribe, config, weights, self.settings.features.seconds)
        return Readings(self.workers, "Listening", self.recipe()), job

    def complete(self, frame: pl.DataFrame, *, cached: bool) -> pl.DataFrame:
        if not any(frame[source].count() for source in self.sources):
            return frame
        readings, job = self._reader
        return readings.fill(frame, self.columns[0], job, cached=cached)
