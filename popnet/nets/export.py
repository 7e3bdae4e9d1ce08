"""A network as bytes, and back."""

import io
import warnings
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor, nn

from popnet.errors import PopnetError
from popnet.nets.branches import Items
from popnet.nets.network import Network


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


def load_network(network: Network, weights: bytes, device: str) -> Network:
    network.load_state_dict(safetensors.torch.load(weights))
    return network.eval().to(device)


def ready_for_gradients(network: Network) -> Network:
    """At its inputs. cuDNN refuses a recurrent layer's backward pass in eval mode; without dropout, both are alike."""
    for module in network.modules():
        if isinstance(module, nn.RNNBase):
            module.train().dropout = 0.0
    return network.requires_grad_(False)
