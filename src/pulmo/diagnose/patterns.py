"""Named measures of where the opacities lie and what the lung looks like, from the canonical slices."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.diagnose.canonical import Canonical
from pulmo.measure.figures import Measurements
from pulmo.scan.types import Lesion

_TRACE_PERCENT = 0.1  # added before a logarithm, and as the weight of "no information" in a share of the opacity
_SPOT_PX = 12


def load_features(figures: Measurements) -> dict[str, float]:
    """From the whole scan. Shares of the opacity sink toward one half as the opacity vanishes."""
    involvement = figures.involvement
    total = involvement.percent
    dense = involvement.by_class[Lesion.CONSOLIDATION.key].percent or 0
    less, more = sorted(side.percent or 0 for side in involvement.by_side.values())

    def share(percent: float | None) -> float:
        return (total * (50 if percent is None else percent) + _TRACE_PERCENT * 50) / (total + _TRACE_PERCENT) / 100

    return {
        "extent of opacity": _log(total),
        "extent of ground glass": _log(max(total - dense, 0)),
        "extent of consolidation": _log(dense),
        "extent of effusion": _log(figures.effusion.percent),
        "opacity in the less affected lung": _log(less),
        "opacity in the more affected lung": _log(more),
        "evenness between the lungs": 2 * less / (less + more + _TRACE_PERCENT),
        "consolidated share of the opacity": dense / (total + _TRACE_PERCENT),
        "peripheral share of the opacity": share(involvement.peripheral_percent),
        "posterior share of the opacity": share(involvement.posterior_percent),
    }


def pattern_features(slices: Canonical) -> dict[str, float]:
    lung = slices.lungs > 0
    opacity = lung & (slices.lesions > 0)
    inner = slices.inner
    clear = inner & ~opacity if (inner & ~opacity).any() else lung
    trace = _TRACE_PERCENT / 100 * lung.sum()
    by_side = np.array(
        [[(own & (sides == side)).sum() for side in (1, 2)] for own, sides in zip(opacity, slices.lungs, strict=True)]
    )
    spots = np.concatenate(
        [cv2.connectedComponentsWithStats(each.view(np.uint8))[2][1:, cv2.CC_STAT_AREA] for each in opacity]
    )
    right, left = ((slices.lungs == side).sum() for side in (1, 2))

    # Densities are relative to the patient's own clear lung, since a picture's window is unknown.
    air = float(np.median(slices.hu[clear]))
    density = (slices.hu - air) / max(-air, 100)
    fine, coarse = (np.stack([cv2.GaussianBlur(each, (0, 0), sigma) for each in density]) for sigma in (1.5, 4))

    def in_opacity(values: NDArray, otherwise: float) -> float:
        return (values[opacity].sum() + trace * otherwise) / (opacity.sum() + trace)

    features = {
        "slices with opacity": np.mean(by_side.sum(axis=1) >= _SPOT_PX),
        "slices with opacity in both lungs": np.mean(by_side.min(axis=1) >= _SPOT_PX),
        "number of separate opacities": np.log1p(10 * np.sum(spots >= _SPOT_PX) / len(lung)),
        "typical size of an opacity": np.log1p(np.sum(spots.astype(float) ** 2) / (spots.sum() + trace)),
        "opacity touching the pleura": in_opacity(~inner, 0.2),
        "density of the opacity": in_opacity(density, 0.4),
        "unevenness of the opacity": in_opacity(np.abs(density - fine), 0.05),
        "difference in lung size": abs(right / (right + left) - 0.53),
        "dense specks in clear lung": np.mean(density[clear] > 0.35),
        "haze in clear lung": np.mean((fine[clear] > 0.08) & (np.abs(density - fine)[clear] < 0.03)),
        "dark patches in clear lung": np.mean(fine[clear] < -0.05),
        "patchiness of clear lung": np.percentile(np.abs(fine - coarse)[clear][::5], 50),
    }
    return {name: float(value) for name, value in features.items()}


def _log(percent: float) -> float:
    return float(np.log10(percent + _TRACE_PERCENT))
