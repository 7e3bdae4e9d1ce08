"""The results that cross layers, and that `--json` prints. At run time they are plain dicts."""

from typing import Any, NotRequired, TypedDict

Measures = dict[str, Any]  # measure: its figure, and under `intervals` each one's interval


class Failure(TypedDict):
    id: str
    reason: str


class Scored(TypedDict):
    probability: float
    score: float
    lift: float
    views: int | None
    views_low: int | None
    views_high: int | None
    usual_views: int | None
    baseline_views: int | None
    popular_views: int | None
    probabilities: NotRequired[dict[str, float]]
    range_coverage: float | None
    age_days: float | None
    history_date: str | None
    inputs_used: list[str]
    unusual: list[str]  # why the headline is unlike the channel's own
    warnings: list[str]


class Answer(Scored):
    """With an `error`, every number is None."""

    id: str
    error: str | None


class WordEffect(TypedDict):
    word: str
    attention: float
    effect: float  # on the score; positive where the word raises it
    joined: bool  # no space stands between it and the next word


class Example(TypedDict):
    id: str
    headline: str
    views: int | None
    published: str | None
    against_usual: float


class RankedHeadline(Scored):
    headline: str
    tied_with_best: bool
    shown_to_help: bool
    suggested: bool
    gain: float | None  # to expect of it, over a blind choice among the headlines that were given
    better_than: float | None  # the share of the channel's own headlines with a lower lift
    alike_pairs: int | None  # held-out pairs as alike as this one and its rival for first place
    alike_accuracy: float | None
    examples: list[Example]
    words: list[WordEffect]


class PickedThumbnail(Scored):
    """Without a run, every number of `Scored` is None."""

    time: float | None
    source: str
    file: str
    crop: list[int]  # left, top, right and bottom, in the pixels of its source
    flaws: list[str]
    heatmap: str | None
    heatmap_faithful: bool | None
    sheet: str
    branch: str | None
    shown_to_help: bool


class Package(Scored):
    headline: str | None
    picture: int  # its place among those that were given


class Opening(Scored):
    start: float
    tied_with_best: bool
    shown_to_help: bool


class Moment(TypedDict):
    time: float
    attention: float
    heatmap: str
    peak: list[float]


class SimilarVideo(TypedDict):
    id: str
    headline: str | None
    thumbnail: str | None
    video: str | None
    similarity: float
    views: int | None
    published: str | None
    views_at_age: int | None
    against_usual: float | None


class Explained(Answer):
    frames: list[Moment]
    thumbnail: Moment | None
    words: list[WordEffect]
    texts: dict[str, list[WordEffect]]  # by column, of the other texts that have weight
    shares: dict[str, float]
    similar: list[SimilarVideo]
    shown_to_help: dict[str, bool]
    heatmap_faithful: dict[str, bool | None]  # by input
    files: NotRequired[dict[str, str]]


class PastVideo(TypedDict):
    id: str
    headline: str | None
    thumbnail: str | None
    video: str | None
    views: int | None
    published: str | None
    against_usual: float
    has_usual: bool  # or else `against_usual` is against the baseline
    lift: NotRequired[float]


class Finding(TypedDict):
    name: str
    kind: str
    videos: int
    effect: float  # on the score's scale: for views, in doublings
    low: float
    high: float
    confirmed: bool
    fading: bool | None
    also: list[str]
    examples: list[PastVideo]


class Insights(TypedDict):
    findings: list[Finding]
    videos: int
    channels: int
    channel: str | None
    searched: int
    above_usual: list[PastVideo]
    below_usual: list[PastVideo]
    highest_pictures: list[PastVideo]
    lowest_pictures: list[PastVideo]
    notes: list[str]
    page: NotRequired[str]


class Reviewed(TypedDict):
    id: str
    headline: str | None
    published: str | None
    views: int | None
    views_at_age: int | None  # at the age that was predicted for
    predicted: int | None
    low: int | None
    high: int | None
    error: float  # the outcome less the score
    in_range: bool | None


class Tally(TypedDict):
    count: int
    range_coverage: float | None
    bias: float | None  # the median error
    pair_accuracy: float | None
    pairs: int


class Month(Tally):
    month: str


class Neglected(PastVideo):
    gap: float  # how far its packaging scores below others on its subject
    change: str  # the input that is most to blame
    better: PastVideo


class Review(Tally):
    videos: list[Reviewed]
    months: list[Month]
    retrain: bool
    reasons: list[str]
    back_catalogue: list[Neglected]
    notes: list[str]
    page: NotRequired[str]


class Proof(TypedDict):
    """Whether an input improved on the baseline in held-out rows, and by how many standard errors."""

    helps: bool
    z: float


class PairCounts(TypedDict, total=False):
    pairs: int
    clear_pairs: int


class Gain(TypedDict):
    spearman: float
    interval: list[float]


class LeftOut(TypedDict):
    trained_on: int
    too_young: int
    unusable: int


class Faithfulness(TypedDict, total=False):
    videos: int
    passed: bool
    top_drop: float
    random_drop: float
    coldest_drop: float
    random_change: float
    correlation: float


class Metrics(PairCounts):
    test: dict[str, Measures]  # by contender
    videos: int
    target: str
    range_coverage: float | None
    inputs: dict[str, Proof]
    weights: dict[str, float]
    held_out: dict[str, float]
    notes: list[str]
    content_adds: bool | None
    verdict: str
    pair_accuracy_without: NotRequired[dict[str, float | None]]  # each input that has weight
    content_gain: NotRequired[Gain]
    folds: NotRequired[int]  # where the figures are from cross-validation
    left_out: NotRequired[LeftOut]
    explanations: NotRequired[dict[str, Faithfulness]]


class Difference(TypedDict):
    difference: float
    interval: list[float] | None


class SideBySide(PairCounts):
    videos: int
    test: dict[str, Measures]  # by run
    differences: dict[str, dict[str, Difference]]


class Demo(Metrics):
    synthetic: str
    explanation: Explained
    run: str
    heatmaps: str
    tensorboard: str


class MissingFile(TypedDict):
    row: int
    path: str


class SkippedRow(TypedDict):
    row: int
    reason: str
    table: str


class SplitSize(TypedDict):
    videos: int
    popular: float


class Check(TypedDict):
    videos: int
    views: int
    columns: dict[str, str]
    unused: list[str]
    unmatched_media: int
    skipped: list[SkippedRow]
    skipped_summary: list[str]
    usable: int
    too_young: int
    inputs: dict[str, int]
    formats: dict[str, int]
    missing_media: list[MissingFile]
    unreadable_media: NotRequired[list[Failure]]
    duplicates: int
    duplicates_across_splits: list[int]
    divisor: str
    target: str
    split: str
    cross_validated: bool
    splits: dict[str, SplitSize]
    can_train: bool
    readiness: str
    warnings: list[str]


class Pulled(TypedDict):
    videos: int
    thumbnails: int
    failed: list[Failure]
    table: str


class Extracted(TypedDict):
    extracted: int
    cached: int
    failed: list[Failure]


class CacheEntry(TypedDict):
    folder: str
    recipe: dict[str, Any]
    files: int
    bytes: int
    unused_days: float


class CacheContents(TypedDict):
    folder: str
    bytes: int
    freed_bytes: int
    entries: list[CacheEntry]


class Leaderboard(PairCounts):
    leaderboard: list[Measures]  # best first, each with its `features`, `model` and `importance`
    videos: int
    folds: int
    target: str
    page: NotRequired[str]


class Forecast(TypedDict):
    id: str
    seen_views: int
    views: int
    views_low: int
    views_high: int


class Forecasts(TypedDict):
    test: dict[str, dict[str, float]]  # model: mrse, spearman
    best: str
    val: dict[str, float]
    range_coverage: float
    seen: int
    until: int
    videos: int
    too_new: int
    uncounted: int
    forecasts: list[Forecast]


class Band(TypedDict):
    band: str
    videos: int
    views: float
    bytes: float


class LogCounts(TypedDict):
    videos: int
    views: int
    bytes: int
    lines: int
    unreadable_lines: int
    failed_requests: int
    bands: list[Band]


class Facts(TypedDict):
    """What a run records beside its model."""

    fingerprint: str
    columns: dict[str, str]  # that were named for training, and are looked for again
    notes: list[str]
    options: dict[str, str]  # the inputs' own fields of a video, with their help
    choices: dict[str, list[str]]  # of each column of categories
    range_coverage: float | None  # as found on the test rows
