"""Draws docs/images/signs.png from the phantom: python -m benchmarks.signs.gallery"""

import cv2
import numpy as np
from numpy.typing import NDArray

from benchmarks.signs.insertion import INSERTS, insert, marked
from benchmarks.signs.real import read_signs
from harness.paths import ROOT
from pulmo.measure.signs import Sign
from pulmo.scan.phantom import make_phantom
from pulmo.scan.types import Scan

SHOWN = (
    "paving",
    "septa",
    "stripe",
    "honeycomb",
    "bronchogram",
    "vessel",
    "cavity",
    "nodule",
    "emphysema",
    "pneumothorax",
)
TILE_PX, FIELD_PX = 220, 110


def tile(scan: Scan, sign: Sign) -> NDArray:
    key = sign.key_image
    hu = cv2.getRectSubPix(scan.axial[key.slice].astype(np.float32), (FIELD_PX, FIELD_PX), (key.column, key.row))
    grey = (cv2.resize(hu, (TILE_PX, TILE_PX), interpolation=cv2.INTER_CUBIC) + 1100).clip(0, 1275) / 5
    image = cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)
    cv2.circle(image, (TILE_PX // 2,) * 2, key.radius_px * TILE_PX // FIELD_PX, (24, 197, 245), 1, cv2.LINE_AA)
    image = cv2.copyMakeBorder(image, 26, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    return cv2.putText(image, sign.name, (3, 19), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)


def main() -> None:
    clear, masks = make_phantom((), slices=150, size_px=384)
    tiles = []
    for key in SHOWN:
        scan = insert(clear, masks, INSERTS[key], 0).scan
        tiles.append(tile(scan, read_signs(scan, marked(key, scan, clear, masks))[1][INSERTS[key].sign]))
    cv2.imwrite(ROOT / "docs" / "images" / "signs.png", np.vstack([np.hstack(tiles[:5]), np.hstack(tiles[5:])]))


if __name__ == "__main__":
    main()
