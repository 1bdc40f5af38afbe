"""The trained network as an 8-bit ONNX model."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from pulmo.segment.framing import FRAME
from training.segmentation.network import LungNet
from training.segmentation.sampling import Sampler


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, sampler: Sampler) -> None:
        self.batches = ({"slices": sampler.batch(1, FRAME)[0]} for _ in range(96))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


class _Exported(torch.nn.Module):
    """Answers probabilities, and the encoder's last two stages for the diagnosis."""

    def __init__(self, network: LungNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, slices: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = self.network.encoder(slices)
        return self.network.decode(features).clamp(-8, 8).sigmoid(), *features[-2:]


def export(network: LungNet, sampler: Sampler, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        exact = Path(folder, "float.onnx")
        torch.onnx.export(
            _Exported(network).eval(),
            (torch.zeros(1, 1, *FRAME),),
            exact,
            input_names=["slices"],
            output_names=["probabilities", "fine", "coarse"],
            dynamic_axes={"slices": {2: "rows", 3: "columns"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quantize_static(
            exact,
            path,
            _Calibration(sampler),
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            per_channel=True,
            reduce_range=True,  # full-range weights saturate on x86 processors without VNNI
        )
    onnx.checker.check_model(path)


def export_encoder(network: Path) -> Path:
    """The first half of an exported network, in a file of its own beside it, for classifiers to name."""
    path = network.with_name(f"encoder-{hashlib.sha256(network.read_bytes()).hexdigest()[:12]}.onnx")
    onnx.utils.extract_model(network, path, ["slices"], ["fine", "coarse"])
    return path
