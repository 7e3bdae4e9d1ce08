"""CLIP's and SigLIP's maps, and regions."""

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.datasets import load_sample_images

import popnet
from popnet.encoders.backbone import load_backbone, with_regions
from popnet.encoders.encoder import resolved_backbone
from popnet.inputs.collection import Inputs
from popnet.settings import compose_settings

PHOTOS = np.stack(
    [Image.fromarray(each).resize((224, 224), Image.Resampling.BICUBIC) for each in load_sample_images().images]
)


def embeddings(backbone, pixels):
    """By timm's own forward pass."""
    config = backbone.model.pretrained_cfg
    planes = (pixels / 255 - config["mean"]) / config["std"]
    return backbone.model(torch.tensor(planes, dtype=torch.float32).permute(0, 3, 1, 2)).numpy()


@pytest.mark.parametrize(("name", "shape"), [("clip", (7, 7, 512)), ("siglip2", (14, 14, 768))])
def test_the_mean_of_a_towers_map_is_its_embedding(name, shape):
    backbone = load_backbone(
        resolved_backbone(compose_settings([f"backbone={name}", "backbone.pretrained=false"]).backbone)
    )
    maps = backbone(torch.tensor(PHOTOS[:1])).numpy()
    assert maps.shape[1:] == shape and maps.std(axis=(1, 2)).min() > 0
    np.testing.assert_allclose(maps.mean(axis=(1, 2)), embeddings(backbone, PHOTOS[:1]), atol=1e-3)


def test_thumbnails_get_clip_by_default_and_int8_keeps_its_embedding(tmp_path):
    inputs, pictures = Inputs.of(compose_settings()), []
    for number, photo in enumerate(load_sample_images().images):
        Image.fromarray(photo).save(tmp_path / f"{number}.png")
        pictures.append(inputs["thumbnail"].look(str(tmp_path / f"{number}.png"), None))
    encoder = inputs["thumbnail"].encoder
    assert "clip" in encoder.backbone.name and "resnet50" in inputs["frames"].encoder.backbone.name
    np.testing.assert_array_equal([each.pixels[0] for each in pictures], PHOTOS)
    ours = torch.tensor(np.concatenate([each.features for each in pictures])).float()
    assert torch.cosine_similarity(ours, torch.tensor(embeddings(encoder.load(), PHOTOS))).min() > 0.985


def test_a_regions_features_are_the_mean_of_its_cells():
    maps = torch.rand(2, 6, 6, 256)
    means = with_regions(maps, 3).mean(dim=(1, 2))
    regions = torch.nn.functional.avg_pool2d(maps.permute(0, 3, 1, 2), 2).flatten(2).transpose(1, 2)
    expected = (regions[..., :128] + regions[..., 128:]) / 2**0.5
    np.testing.assert_allclose(means, torch.cat([maps.mean(dim=(1, 2)), expected.flatten(1)], dim=1), atol=1e-5)


def test_spatial_attention_learns_where_a_thing_is(tmp_path, quick):
    """The same square brings the views on the left, and not on the right."""
    random, rows = np.random.default_rng(0), []
    for index in range(80):
        pixels, top = random.integers(90, 130, (96, 96, 3), np.uint8), random.integers(20, 50)
        pixels[top : top + 24, 4 + 64 * (index % 2) :][:, :24] = 255, 30, 30
        Image.fromarray(pixels).save(tmp_path / f"{index}.png")
        rows.append(f"{index}.png,{random.integers(900, 1100) * (1 if index % 2 else 8)}")
    (tmp_path / "videos.csv").write_text("\n".join(["thumbnail,views", *rows]))
    settings = [*quick, "model=paper", "pooling=spatial", "trainer.max_epochs=25", "trainer.patience=25"]
    run = popnet.train(tmp_path / "videos.csv", tmp_path / "run", overrides=settings)
    left, right = (popnet.load(run.path).predict(thumbnail=tmp_path / f"{index}.png")[0] for index in (0, 1))
    assert run.metrics["test"]["model"]["auc"] > 0.9 and left["score"] > right["score"]
