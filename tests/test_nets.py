import numpy as np
import polars as pl
import pytest
import torch
from torch import nn

from popnet.encoders.sequences import Sequences
from popnet.inputs.collection import Inputs
from popnet.inputs.videos import Videos
from popnet.nets.branches import FrameEncoder, Items, WordEncoder
from popnet.nets.export import Flat, export_network
from popnet.nets.feeding import gather
from popnet.nets.network import build_network
from popnet.nets.pooling import AttentionPool
from popnet.settings import compose_settings
from popnet.terms.neural import Graph

WIDTHS = {"frames": 12, "thumbnail": 12, "headline": 5}


def batch(lengths, device="cpu"):
    present = torch.arange(4) < torch.tensor(lengths)[:, None]
    return {
        name: Items(torch.rand(len(lengths), 4, width).half().to(device), present.to(device))
        for name, width in WIDTHS.items()
    }


def new_network(override):
    settings = compose_settings([override])
    inputs = Inputs.of(settings)
    return build_network({name: inputs[name].branch(width) for name, width in WIDTHS.items()}, settings.model).eval()


@pytest.fixture
def network():
    torch.manual_seed(0)
    network = new_network("model.width=8")
    nn.init.normal_(network.fusion.layers[-1].weight)
    return network


def test_attention_is_a_softmax_over_the_present_items():
    pool = AttentionPool(2)
    del pool.score
    pool.score = lambda items: items[..., :1].log()
    pooled = pool(torch.tensor([[[1.0, 8.0], [3.0, 4.0], [9.0, 9.0]]]), torch.tensor([[True, True, False]]))
    torch.testing.assert_close(pooled.attention, torch.tensor([[0.25, 0.75, 0.0]]))
    torch.testing.assert_close(pooled.embedding, torch.tensor([[2.5, 5.0]]))


def test_the_word_encoder_equals_a_packed_bidirectional_lstm():
    encoder, reference = WordEncoder(features=5, width=3).eval(), nn.LSTM(5, 3, batch_first=True, bidirectional=True)
    reversed_weights = {f"{name}_reverse": value for name, value in encoder.backwards.state_dict().items()}
    reference.load_state_dict(encoder.forwards.state_dict() | reversed_weights)
    vectors, present = batch([4, 1, 3])["headline"]
    packed = nn.utils.rnn.pack_padded_sequence(vectors.float(), [4, 1, 3], batch_first=True, enforce_sorted=False)
    expected = nn.utils.rnn.pad_packed_sequence(reference(packed)[0], batch_first=True)[0]
    torch.testing.assert_close(encoder(vectors, present)[present], expected[present])


def test_padding_and_absent_inputs_have_no_say(network):
    inputs = batch([2, 0, 4])
    scrambled = {
        name: Items(torch.where(present[..., None], vectors, 99), present)
        for name, (vectors, present) in inputs.items()
    }
    logit = network(inputs).logit
    torch.testing.assert_close(logit, network(scrambled).logit)
    assert logit[1] == 0 and logit[0] != 0


def test_every_parameter_gets_a_gradient(network):
    network(batch([2, 0, 4])).logit.sum().backward()
    assert [
        name for name, value in network.named_parameters() if not (value.grad.isfinite().all() and value.grad.any())
    ] == []


def test_every_tensor_follows_the_device(network):
    assert network.train().to("meta")(batch([2, 0, 4], "meta")).logit.device.type == "meta"


@pytest.mark.parametrize("pooling", ["attention", "mean", "lstm"])
@pytest.mark.parametrize("exported", [True, False])
def test_the_graph_equals_pytorch_at_any_batch_size_and_length(pooling, exported):
    random, network = np.random.default_rng(0), new_network(f"pooling={pooling}")
    nn.init.normal_(network.fusion.layers[-1].weight)
    graph = Graph.of(export_network(network, WIDTHS)[0]) if exported else Graph(Flat(network))
    for lengths in ([1], [0], [7, 0, 2, 18, 1]):
        inputs = {
            name: Sequences.of([random.normal(size=(length, width)).astype(np.float16) for length in lengths])
            for name, width in WIDTHS.items()
        }
        with torch.no_grad():
            expected = network(gather(inputs, np.arange(len(lengths))))
        videos, rows = Videos(pl.DataFrame({"length": lengths}), inputs), np.arange(len(lengths))
        logits = [expected.logit, *(branch.logit for branch in expected.branches.values())]
        np.testing.assert_allclose(graph.logits(videos), torch.stack(logits), atol=1e-5)
        for name, branch in expected.branches.items():
            np.testing.assert_allclose(graph.run([f"{name}.attention"], videos, rows)[0], branch.attention, atol=1e-5)


class Changes(FrameEncoder):
    def forward(self, vectors, present):
        return super().forward(vectors - vectors[:, :1])


def test_an_encoder_of_ones_own_still_sees_a_videos_frames_together(network):
    encoder = network.branches["frames"].encoder
    network.branches["frames"].encoder = Changes(features=WIDTHS["frames"], width=encoder.width).eval()
    random = np.random.default_rng(0)
    inputs = {name: Sequences.of(list(random.normal(size=(3, 4, width)))) for name, width in WIDTHS.items()}
    found = Graph.of(export_network(network.eval(), WIDTHS)[0]).logits(Videos(pl.DataFrame({"id": range(3)}), inputs))
    np.testing.assert_allclose(found[0], network(gather(inputs, np.arange(3))).logit.detach(), atol=1e-3)


def test_distinct_vectors_are_those_of_a_batch_across_tables():
    random = np.random.default_rng(0)
    tables, lengths = [random.normal(size=(4, 3)).astype(np.float16) for _ in range(3)], random.integers(0, 6, 40)
    sequences = Sequences(tables, random.integers(0, 3, 40), random.integers(0, 4, (40, 6), np.int32), lengths)
    (vectors, index, present), taken = sequences.distinct(np.arange(5, 40)), sequences.take(np.arange(5, 40))
    assert len(vectors) == 12 and (vectors[index] == taken[0]).all() and (present == taken[1]).all()


def test_frames_in_16_bits_train_as_they_would_in_32():
    encoder, vectors = FrameEncoder(features=40, width=6), torch.randn(70, 18, 40).half()
    found = []
    for each in (vectors, vectors.float()):
        torch.manual_seed(0)
        encoded = encoder(each, torch.ones(70, 18, dtype=torch.bool))
        found.append([encoded, *torch.autograd.grad(encoded.square().sum(), list(encoder.parameters()))])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-3)
