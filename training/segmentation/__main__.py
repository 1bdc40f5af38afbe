"""Rebuild the bundled segmentation model: python -m training.segmentation"""

import argparse
import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import cv2
import numpy as np
import torch

from harness.paths import ROOT
from training.segmentation.dataset import training_slices
from training.segmentation.export import export, export_encoder
from training.segmentation.fit import fit
from training.segmentation.sampling import Sampler

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, default=65, help="training time in all")
parser.add_argument("--threads", type=int, default=os.cpu_count())
parser.add_argument("--checkpoint", type=Path, default=ROOT / "runs" / "segmentation.pt", help="resumed if it exists")
parser.add_argument("--out", type=Path, default=ROOT / "src" / "pulmo" / "models" / "segmentation.onnx")
options = parser.parse_args()

torch.set_num_threads(options.threads)
cv2.setNumThreads(1)
options.checkpoint.parent.mkdir(parents=True, exist_ok=True)
slices = training_slices()
network = fit(slices, options.checkpoint, options.minutes)
export(network, Sampler(slices, np.random.default_rng(0)), options.out)
print(f"For classifiers, if `diagnose.encoder.ENCODER` is set to it: {export_encoder(options.out)}")
