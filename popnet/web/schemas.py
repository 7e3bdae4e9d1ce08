"""The JSON of the API. Requests name media by upload ids alone; results hold more keys than are listed."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, create_model

from popnet.advice.suggestions import MOST_SUGGESTIONS
from popnet.inputs.protocol import Column

MOST_PICTURES = 50
UploadId = Annotated[str, Field(pattern="^[0-9a-f]{32}$", description="from /api/uploads")]
Text = Annotated[str, Field(max_length=10_000)]


class Context(BaseModel):
    """Of one video, besides its inputs: see `with_inputs`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    channel: Annotated[str, Field(max_length=300)] | None = None
    followers: Annotated[float, Field(gt=0)] | None = None
    format: Literal["short", "long"] | None = None
    published: datetime | None = None
    id: Text | None = None
    age_days: Annotated[float, Field(ge=0)] | None = None


class Candidates(Context):
    headlines: Annotated[list[Text], Field(min_length=1, max_length=20)]
    suggest: Annotated[int, Field(ge=0, le=MOST_SUGGESTIONS, description="versions of the first to add")] = 0


class Packages(Context):
    """Each headline is tried with each thumbnail."""

    headlines: Annotated[list[Text], Field(max_length=20)] = []
    thumbnails: Annotated[list[UploadId], Field(min_length=1, max_length=2 * MOST_PICTURES)]


class Sources(Context):
    """Pictures to rank or, without any, the video to search."""

    pictures: Annotated[list[UploadId], Field(max_length=MOST_PICTURES)] = []
    top: Annotated[int, Field(ge=1, le=50)] | None = None
    window: tuple[float, float] | None = None
    aspect: Literal["16:9", "9:16", "1:1"] | None = None


def with_inputs[Request: Context](name: str, base: type[Request], columns: Iterable[Column]) -> type[Request]:
    """The request, with a field for each of a run's columns."""
    fields: dict[str, Any] = {
        column.name: ((UploadId if column.is_file else Text) | None, Field(None, description=column.help))
        for column in columns
    }
    return create_model(name, __base__=base, **fields)


class _Result(BaseModel):
    model_config = ConfigDict(extra="allow")


class Problem(BaseModel):
    error: str
    field: str | None


class Uploaded(BaseModel):
    id: UploadId
    keep_seconds: float = Field(description="how long it is kept after its last use")


class _Scored(_Result):
    probability: float
    score: float
    views: int | None
    views_low: int | None
    views_high: int | None
    inputs_used: list[str]
    unusual: list[str]
    warnings: list[str]


class Answer(_Scored):
    id: str


class Word(_Result):
    word: str
    attention: float
    effect: float


class Frame(_Result):
    time: float
    attention: float
    heatmap: str = Field(description="a JPEG as a data: address")
    peak: tuple[float, float]


class Explained(Answer):
    frames: list[Frame]
    words: list[Word]


class Ranked(_Scored):
    headline: str
    tied_with_best: bool
    suggested: bool
    words: list[Word]


class Pick(_Result):
    time: float | None
    file: str = Field(description="an address on this server")
    flaws: list[str]
    score: float | None
    lift: float | None
    views: int | None
    warnings: list[str]


class Package(_Result):
    headline: str | None
    picture: int = Field(description="its place in the request's thumbnails")
    score: float | None
    views: int | None


class Opening(_Scored):
    start: float
    tied_with_best: bool
