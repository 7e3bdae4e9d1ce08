"""A network as bytes, and back."""

import copy
import io
import warnings
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from popnet.encoders.sequences import feed_names
from popnet.errors import PopnetError
from popnet.nets.branches import Branch, FrameEncoder, Items, RegionEncoder, WordEncoder
from popnet.nets.network import Network


class _Encoded(nn.Module):
    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        return vectors


class Flat(nn.Module):
    """A network as its graph has it. Each input's `Sequences.distinct` goes in; logits and attention come out.

    Words recur, and a heatmap's versions share most frames, so a layer that reads one vector at a time reads each once.
    """

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network, self.first_layers = copy.deepcopy(network), nn.ModuleList()
        branch: Any
        for branch in self.network.branches.values():
            first: nn.Module = nn.Identity()
            kinds = type(branch), type(branch.encoder)  # a user's subclass may read its vectors together
            if kinds in ((Branch, FrameEncoder), (Branch, RegionEncoder)):
                first, branch.encoder = branch.encoder, _Encoded()
            elif kinds == (Branch, WordEncoder):
                first, branch.encoder.narrowing = branch.encoder.narrowing, first
            self.first_layers.append(first)
        self.feeds = [feed for name in network.branches for feed in feed_names(name)]
        self.outputs = ["logit", *(f"{name}.{part}" for name in network.branches for part in ("logit", "attention"))]
        self.eval()

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        given = zip(self.first_layers, tensors[::3], tensors[1::3], tensors[2::3], strict=True)
        items = [Items(first(vectors)[index], present) for first, vectors, index, present in given]
        output = self.network(dict(zip(self.network.branches, items, strict=True)))
        return [output.logit, *(part for each in output.branches.values() for part in (each.logit, each.attention))]

    @torch.no_grad()
    def run(self, outputs: list[str], feeds: Mapping[str, Any]) -> list[Any]:
        """As an ONNX Runtime session does. For a few rows it is quicker than exporting."""
        found = dict(zip(self.outputs, self(*(torch.tensor(feeds[name]) for name in self.feeds)), strict=True))
        return [found[name].numpy() for name in outputs]


def export_network(network: Network, widths: Mapping[str, int]) -> tuple[bytes, bytes]:
    """The ONNX graph and the weights of a network on the CPU."""
    flat, samples, axes = Flat(network), [], dict[str, dict[int, str]]()
    for name in network.branches:
        index, by_video = torch.arange(6).reshape(2, 3), {0: "videos", 1: f"{name}.length"}
        samples += [torch.zeros(7, widths[name], dtype=torch.float16), index, index >= 0]
        axes |= dict(zip(feed_names(name), ({0: f"{name}.distinct"}, by_video, by_video), strict=True))
    graph = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            # The newer exporter needs onnxscript and takes several times as long.
            torch.onnx.export(
                flat,
                tuple(samples),
                graph,  # type: ignore[arg-type]
                input_names=flat.feeds,
                output_names=flat.outputs,
                dynamic_axes=axes,
                dynamo=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise PopnetError(f"The network cannot be saved as ONNX, so change its pooling: {error}") from error
    return graph.getvalue(), safetensors.torch.save(network.state_dict())


def load_network(network: Network, weights: bytes, device: str) -> Network:
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval().to(device)


def ready_for_gradients(network: Network) -> Network:
    """At its inputs. cuDNN refuses a recurrent layer's backward pass in eval mode; without dropout, both are alike."""
    for module in network.modules():
        if isinstance(module, nn.RNNBase):
            module.train().dropout = 0.0
    return network.requires_grad_(False)
