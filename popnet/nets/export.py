"""A network as bytes, and back."""

import io
import warnings
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn

from popnet.encoders.encoder import has_gpu
from popnet.errors import PopnetError
from popnet.nets.branches import Items
from popnet.nets.network import Network, build_network
from popnet.settings import Settings


class _Flat(nn.Module):
    """ONNX knows only tensors: each input's vectors and mask go in; logits and attention come out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        output = self.network(dict(zip(self.network.branches, map(Items, tensors[::2], tensors[1::2]), strict=True)))
        return [output.logit, *(part for each in output.branches.values() for part in (each.logit, each.attention))]


def export_network(network: Network, widths: Mapping[str, int]) -> tuple[bytes, bytes]:
    """The ONNX graph and the weights of a network on the CPU."""
    samples: dict[str, Tensor] = {}
    for name, width in widths.items():
        samples[f"{name}.vectors"] = torch.zeros(2, 3, width, dtype=torch.float16)
        samples[f"{name}.present"] = torch.ones(2, 3, dtype=torch.bool)
    graph = io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            # The newer exporter needs onnxscript and takes several times as long.
            torch.onnx.export(
                _Flat(network).eval(),
                tuple(samples.values()),
                graph,  # type: ignore[arg-type]
                input_names=list(samples),
                output_names=["logit", *(f"{name}.{part}" for name in widths for part in ("logit", "attention"))],
                dynamic_axes={key: {0: "videos", 1: f"{key.partition('.')[0]}.length"} for key in samples},
                dynamo=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise PopnetError(f"The network cannot be saved as ONNX, so change its pooling: {error}") from error
    return graph.getvalue(), safetensors.torch.save(network.state_dict())


def load_network(weights: bytes, widths: Mapping[str, int], settings: Settings) -> Network:
    with torch.random.fork_rng([]):  # loading must not move the caller's random numbers
        network = build_network(widths, settings)
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval().requires_grad_(False).to("cuda" if has_gpu() else "cpu")
