"""The training loop: time-boxed, checkpointed, and resumed from its checkpoint."""

import math
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from pulmo.segment.cleanup import external_air
from pulmo.segment.framing import FRAME, framed
from training.segmentation.dataset import EFFUSION, LESION, Channel, Slice, disc
from training.segmentation.network import LungNet
from training.segmentation.sampling import Sampler

# Patches give more variety for the time; whole frames teach the context that inference has.
BATCHES = ((14, (160, 160)), (14, (160, 160)), (6, FRAME))
LEARNING_RATES = (6e-4, 2e-3)  # encoder, the rest
SELF_LABELLING_AT = (0.08, 0.4)  # shares of the run
BCE_WEIGHTS = {
    Channel.LUNG: 2,
    Channel.LEFT: 0.3,
    Channel.OPACITY: 3,
    Channel.CONSOLIDATION: 0.3,
    Channel.PLEURAL_EFFUSION: 3,
}


def fit(slices: list[Slice], checkpoint: Path, minutes: float) -> LungNet:
    """Train until `minutes` have been spent in all, and return the moving average of the weights."""
    torch.manual_seed(0)
    network = LungNet().to(memory_format=torch.channels_last)
    network.encoder.load_pretrained()
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.997), use_buffers=True)
    groups = [network.encoder.parameters(), [*network.decoder.parameters(), *network.head.parameters()]]
    optimiser = torch.optim.AdamW([{"params": group} for group in groups], weight_decay=0.05, fused=True)
    parts = {"network": network, "average": average, "optimiser": optimiser}
    step, progress = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        step, progress = saved["step"], saved["progress"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    sampler = Sampler(slices, np.random.default_rng(step))
    labellings, losses = 0, []
    while progress < 1:
        if (due := sum(progress >= share for share in SELF_LABELLING_AT)) > labellings:
            _outline_unlabelled(average.module, slices)
            labellings = due
        started = time.perf_counter()
        for group, rate in zip(optimiser.param_groups, LEARNING_RATES, strict=True):
            group["lr"] = rate * min(1, (step + 1) / 100) * (0.505 + 0.495 * math.cos(math.pi * progress))
        images, target, known = map(torch.from_numpy, sampler.batch(*BATCHES[step % len(BATCHES)]))
        loss = _loss(_logits(network, images), target, known)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        average.update_parameters(network)
        losses.append(loss.item())
        step += 1
        progress += (time.perf_counter() - started) / (60 * minutes)
        if step % 150 == 0 or progress >= 1:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save(state | {"step": step, "progress": progress}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            print(f"{progress:6.1%}  step {step}  loss {np.mean(losses[-150:]):.3f}", flush=True)
    return average.module.eval()


def _logits(network: LungNet, images: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16):
        return network(images.to(memory_format=torch.channels_last)).float().contiguous()


def _loss(logits: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """Cross-entropy and Dice over the batch, each only where the target is known."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, known, reduction="none")
    entropy = entropy.sum((0, 2, 3)) / (known.sum((0, 2, 3)) + 500)
    probability = logits.sigmoid()

    def dice(channel: Channel, slack: float, axes: tuple[int, ...] = (0, 1, 2)) -> Tensor:
        found, true, weight = probability[:, channel], target[:, channel], known[:, channel]
        return (weight * (found - true) ** 2).sum(axes) / ((weight * (found**2 + true**2)).sum(axes) + slack)

    # Dice image by image as well, or small lesions would count for nothing beside large ones.
    lesion = 0.6 * dice(Channel.OPACITY, 50) + 0.8 * dice(Channel.OPACITY, 40, axes=(1, 2)).mean()
    has_fluid = target[:, Channel.PLEURAL_EFFUSION].sum((1, 2)) > 10
    fluid = (
        0.25 * dice(Channel.PLEURAL_EFFUSION, 100)
        + 1.2 * (has_fluid * dice(Channel.PLEURAL_EFFUSION, 10, axes=(1, 2))).mean()
    )
    overlap = dice(Channel.LUNG, 50) + lesion + fluid + 0.15 * dice(Channel.CONSOLIDATION, 100)
    return overlap + sum(weight * entropy[channel] for channel, weight in BCE_WEIGHTS.items())


@torch.no_grad()
def _outline_unlabelled(network: LungNet, slices: list[Slice]) -> None:
    """Let the network outline the lungs that have no label, keeping only what it is sure of."""
    network.eval()
    for each in slices:
        if each.lung_labelled:
            continue
        image = torch.from_numpy(framed(each.hu, (320, 320)))[None, None]
        answer = _logits(network, image)[0].sigmoid().numpy()
        lung, lesion = (cv2.resize(answer[channel], each.hu.shape[::-1]) for channel in (Channel.LUNG, Channel.OPACITY))
        # Early on the network takes the air in front of the chest for lung, and would go on to teach itself so.
        lung *= ~external_air(cv2.blur(each.hu, (7, 7)) > -350)
        each.label_lung((lung > 0.5) | each.has(LESION), certain=(np.abs(lung - 0.5) > 0.35) | each.has(LESION))
        if each.source == "emphysema":  # a few of these chests do have an opacity
            opacity = cv2.dilate(cv2.erode((lesion > 0.7).view(np.uint8), disc(3)), disc(8)) > 0
            each.known &= ~(opacity * (LESION | EFFUSION))
