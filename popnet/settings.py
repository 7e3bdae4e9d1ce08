"""Typed settings. Their values live in conf/, and Hydra composes them."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from popnet.errors import PopnetError

# Paths and column names hold characters that Hydra's grammar rejects unless they are quoted.
_FREE_TEXT = re.compile(r"(words\.path|target\.column)=(?!null$|['\"])(.*)", re.DOTALL)


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise PopnetError(f"The setting {message}.")


def _one_of(name: str, value: str, *choices: str) -> None:
    _require(value in choices, f"{name} is {value!r}, but must be one of {', '.join(choices)}")


@dataclass(kw_only=True)
class FeatureSettings:
    frames: int
    seconds: float
    as_shown: bool
    precision: str
    workers: int | None
    timeout: float

    def __post_init__(self) -> None:
        _require(1 <= self.frames <= 512, "features.frames must be between 1 and 512")
        _require(self.seconds > 0, "features.seconds must be above 0")
        _require(self.timeout > 0, "features.timeout must be above 0")
        _require(self.workers is None or self.workers >= 1, "features.workers must be at least 1")
        _one_of("features.precision", self.precision, "auto", "int8", "fp16", "fp32")


@dataclass(kw_only=True)
class BackboneSettings:
    name: str | None  # by default each input has its own
    revision: str | None = None  # by default the commit that popnet pins, or else the newest
    pretrained: bool = True


@dataclass(kw_only=True)
class WordSettings:
    kind: str
    repository: str
    revision: str | None
    file: str
    path: str | None
    max_tokens: int

    def __post_init__(self) -> None:
        _one_of("words.kind", self.kind, "auto", "glove", "subword", "contextual")
        _require(self.max_tokens >= 1, "words.max_tokens must be at least 1")


@dataclass(kw_only=True)
class FusionSettings:
    joint: bool


@dataclass(kw_only=True)
class ModelSettings:
    baseline: bool  # start from the channel's level, and weigh content by what held-out rows show
    precedent: list[str]
    outcome_weight: float  # of the continuous outcome in the loss, beside the label's weight of 1
    width: int
    dropout: float
    input_dropout: float  # the chance that fusion training hides one whole input
    word_width: int | None = None  # see conf/model/default.yaml; formats up to 3 have none

    def __post_init__(self) -> None:
        for part in self.precedent:
            _one_of("model.precedent", part, "ngrams", "vectors", "similar", "context")
        _require(self.baseline or not self.precedent, "model.precedent needs model.baseline=true")
        _require(self.width >= 2, "model.width must be at least 2")
        _require(self.word_width is None or self.word_width >= 1, "model.word_width must be at least 1")
        _require(self.outcome_weight >= 0, "model.outcome_weight must not be negative")
        _require(0 <= self.dropout < 1, "model.dropout must be at least 0 and below 1")
        _require(0 <= self.input_dropout < 1, "model.input_dropout must be at least 0 and below 1")


@dataclass(kw_only=True)
class TargetSettings:
    measure: str
    divisor: str
    column: str | None
    quantile: float
    threshold: float | None  # a fixed cut in the measure's own unit, in place of the quantile

    def __post_init__(self) -> None:
        if self.column is not None:
            self.measure = "column"
        _one_of("target.measure", self.measure, "views", "clicks", "column")
        _one_of("target.divisor", self.divisor, "auto", "followers", "usual", "none", "test")
        _require(self.measure != "column" or self.column is not None, "target.column must name a column")
        _require(0 < self.quantile < 1, "target.quantile must be between 0 and 1")
        _require(self.threshold is None or self.measure != "clicks", "target.threshold does not apply to clicks")
        _require(
            self.threshold is None or self.measure != "views" or self.threshold >= 0, "target.threshold is negative"
        )


@dataclass(kw_only=True)
class SplitSettings:
    by: str
    val: float
    test: float
    least_test: int

    def __post_init__(self) -> None:
        _one_of("split.by", self.by, "auto", "time", "channel", "random", "given")
        _require(
            self.val > 0 and self.test > 0 and self.val + self.test < 1,
            "split.val and split.test must be above 0, and below 1 together",
        )


@dataclass(kw_only=True)
class TrainerSettings:
    accelerator: str
    precision: str
    distributed: bool
    max_epochs: int
    patience: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    arguments: dict[str, Any] = field(default_factory=dict)  # of Lightning's Trainer; any other key ends here

    def __post_init__(self) -> None:
        _one_of("trainer.accelerator", self.accelerator, "auto", "cpu", "gpu")
        _one_of("trainer.precision", self.precision, "auto", "32-true", "bf16-mixed", "16-mixed")
        for name in ("max_epochs", "patience", "batch_size", "learning_rate"):
            _require(getattr(self, name) > 0, f"trainer.{name} must be above 0")
        _require(self.weight_decay >= 0, "trainer.weight_decay must not be negative")


@dataclass(kw_only=True)
class FinetuneSettings:
    inputs: list[str]
    blocks: int
    lr_scale: float
    batch_size: int
    max_epochs: int
    augment: bool

    def __post_init__(self) -> None:
        for name in ("blocks", "lr_scale", "batch_size", "max_epochs"):
            _require(getattr(self, name) > 0, f"finetune.{name} must be above 0")


@dataclass(kw_only=True)
class ClassicSettings:
    folds: int
    smote: bool
    feature_sets: dict[str, list[str]]  # name: its blocks
    stack: bool
    models: dict[str, Any]  # name: an `estimator` of scikit-learn, and optionally a `grid` of its parameters

    def __post_init__(self) -> None:
        _require(self.folds >= 2, "classic.folds must be at least 2")
        blocks = "ngrams", "engineered", "title_vectors", "description_vectors", "deep", "channel", "cues", "columns"
        for name, names in self.feature_sets.items():
            for block in names:
                _one_of(f"classic.feature_sets.{name}", block, *blocks)


@dataclass(kw_only=True)
class Settings:
    seed: int
    min_age_days: float
    inputs: dict[str, Any]  # name: a `_target_` subclass of Input and its arguments, or null
    terms: dict[str, Any]  # the same, of Term
    features: FeatureSettings
    backbone: BackboneSettings
    words: WordSettings
    pooling: dict[str, Any]  # of frames: a `_target_` class that takes `width`, and its other arguments
    fusion: FusionSettings
    model: ModelSettings
    target: TargetSettings
    split: SplitSettings
    trainer: TrainerSettings
    finetune: FinetuneSettings
    optimizer: dict[str, Any]
    scheduler: dict[str, Any] = field(default_factory=dict)
    logger: dict[str, Any] = field(default_factory=dict)
    callbacks: dict[str, Any] = field(default_factory=dict)  # name: a `_target_` and its arguments, or null
    classic: ClassicSettings | None = None

    def __post_init__(self) -> None:
        _require(self.seed >= 0, "seed must not be negative")
        _require(self.min_age_days >= 0, "min_age_days must not be negative")
        _require(self.pooling.get("regions", 2) in range(2, 8), "pooling.regions must be between 2 and 7")
        for name in self.finetune.inputs:
            _one_of("finetune.inputs", name, *self.inputs)


def checked[Checked](kind: type[Checked], values: Any) -> Checked:
    try:
        return cast(Checked, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(kind), values)))
    except OmegaConfBaseException as error:
        raise PopnetError(f"The setting {error.full_key} is wrong: {str(error).splitlines()[0]}.") from error


def settings_from(values: Any) -> Settings:
    """Checks a composed or stored configuration."""
    config = OmegaConf.create(values)
    OmegaConf.set_struct(config, False)
    own = {each.name for each in fields(TrainerSettings)}
    for key in [key for key in config.trainer if key not in own]:
        OmegaConf.update(config, f"trainer.arguments.{key}", config.trainer.pop(key))
    return checked(Settings, config)


def updated(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """`changes` are by dotted name."""
    copied = copy.deepcopy(settings)
    for name, value in changes.items():
        *path, last = name.split(".")
        group: Any = copied
        for key in path:
            group = (group if isinstance(group, dict) else vars(group))[key]
        (group if isinstance(group, dict) else vars(group))[last] = value
    return copied


def instantiate(what: str, entry: Mapping[str, Any], **arguments: Any) -> Any:
    """Hydra's, with a failure as a user's mistake. `what` names the entry in the settings."""
    from hydra import utils
    from hydra.errors import InstantiationException

    if "_target_" not in entry:
        raise PopnetError(f"The setting {what} needs a _target_.")
    try:
        return utils.instantiate(entry, _convert_="all", _partial_=True)(**arguments)
    except (InstantiationException, ImportError, TypeError, ValueError) as error:
        raise PopnetError(f"The {what} {entry['_target_']} cannot be built: {error.__cause__ or error}") from error


def compose_settings(overrides: Sequence[str] = ()) -> Settings:
    """The defaults under Hydra overrides such as `experiment=paper`."""
    import hydra
    from hydra.core.global_hydra import GlobalHydra
    from hydra.core.override_parser.types import Quote, QuotedString
    from hydra.errors import HydraException

    def quoted(override: str) -> str:
        match = _FREE_TEXT.fullmatch(override)
        return f"{match[1]}={QuotedString(match[2], Quote.single).with_quotes()}" if match else override

    # The caller may be a Hydra program itself; its state is put back afterwards.
    callers = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra.initialize_config_module("popnet.conf", version_base="1.3"):
            return settings_from(hydra.compose("config", list(map(quoted, overrides))))
    except HydraException as error:
        reason = re.split(r"Config search path|To append to|See https", str(error) or str(error.__cause__))[0]
        raise PopnetError(f"Cannot apply the settings {' '.join(overrides)}: {' '.join(reason.split())}") from error
    finally:
        GlobalHydra.instance().hydra = callers
