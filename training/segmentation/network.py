"""A U-Net on the first three stages of an ImageNet ResNet-18."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from training.segmentation.dataset import Channel

ENCODER = "timm/resnet18.a1_in1k"


def _conv(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False)


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_conv(inputs, outputs, size, stride), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """ResNet's basic block, with the attribute names of the published weights."""

    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _conv(inputs, outputs, 3, stride, dilation), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _conv(outputs, outputs, 3, 1, dilation), nn.BatchNorm2d(outputs)
        self.downsample = _layer(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(1, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Residual(64, 64), Residual(64, 64))
        self.layer2 = nn.Sequential(Residual(64, 128), Residual(128, 128))
        # Dilation lets the last block see the whole hemithorax, which a dense lobe needs.
        self.layer3 = nn.Sequential(Residual(128, 256), Residual(256, 256, dilation=2))

    def load_pretrained(self) -> None:
        weights = load_file(hf_hub_download(ENCODER, "model.safetensors"))
        weights["conv1.weight"] = weights["conv1.weight"].sum(dim=1, keepdim=True)  # colour to grey
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, x: Tensor) -> list[Tensor]:
        features = [self.bn1(self.conv1(x)).relu_()]
        features.append(self.layer1(functional.max_pool2d(features[0], 3, 2, 1)))
        features.append(self.layer2(features[-1]))
        return [*features, self.layer3(features[-1])]


class Up(nn.Module):
    def __init__(self, coarse: int, skip: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.skip = _layer(coarse, outputs, 1), _layer(skip, outputs, 1)
        self.mix = _layer(outputs, outputs, 3)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        merged = functional.interpolate(self.coarse(coarse), scale_factor=2.0) + self.skip(skip)
        return self.mix(merged.relu_()).relu_()


class LungNet(nn.Module):
    """(batch, 1, rows, columns) to a logit for each `Channel`, at half the resolution."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.decoder = nn.ModuleList([Up(256, 128, 96), Up(96, 64, 64), Up(64, 64, 32)])
        self.head = nn.Conv2d(32, len(Channel), 1)
        with torch.no_grad():
            self.head.bias[[Channel.OPACITY, Channel.PLEURAL_EFFUSION]] = torch.tensor([-3.0, -5.0])

    def forward(self, x: Tensor) -> Tensor:
        return self.decode(self.encoder(x))

    def decode(self, features: list[Tensor]) -> Tensor:
        *skips, x = features
        for up in self.decoder:
            x = up(x, skips.pop())
        return self.head(x)
