from importlib.resources import files

import pytest

from popnet import PopnetError
from popnet.encoders.encoder import resolved_backbone
from popnet.settings import compose_settings

CHOICES = [
    f"{group.name}={option.name.removesuffix('.yaml')}"
    for group in files("popnet.conf").iterdir()
    if group.is_dir() and group.name != "__pycache__"
    for option in group.iterdir()
]


@pytest.mark.parametrize("choice", CHOICES)
def test_every_choice_composes(choice):
    extra = ["target.column=retention"] if choice == "target=column" else []
    assert compose_settings([choice, "seed=3", *extra]).seed == 3


def test_the_paper_pins_its_settings():
    paper = compose_settings(["experiment=paper"])
    assert (paper.words.kind, paper.model.baseline, paper.model.precedent, paper.model.outcome_weight) == (
        "glove",
        False,
        [],
        0,
    )
    assert (paper.features.frames, paper.features.seconds, paper.min_age_days, paper.target.quantile) == (
        18,
        6,
        14,
        0.5,
    )


@pytest.mark.parametrize("path", ["Vidéos/视频.txt", "My Videos (1)/a,b.txt", "epoch=1-step=2.txt", r"C:\it's\a.txt"])
def test_a_path_is_not_parsed_as_grammar(path):
    assert compose_settings([f"words.path={path}"]).words.path == path


@pytest.mark.parametrize(
    "override", ["trainer.max_epoch=3", "words=nope", "seed=x", "features.frames=0", "features.precision=int4", "a b="]
)
def test_a_wrong_setting_is_named(override):
    with pytest.raises(PopnetError, match=override.split("=")[0]):
        compose_settings([override])


def test_a_pinned_revision_belongs_to_its_own_backbone():
    pinned, other = (
        resolved_backbone(compose_settings(each).backbone)
        for each in (["backbone=resnet50"], ["backbone.name=resnet18.a1_in1k"])
    )
    assert len(pinned.revision) == len(other.revision) == 40 and pinned.revision != other.revision
