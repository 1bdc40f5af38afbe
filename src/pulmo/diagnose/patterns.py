"""Named measures of where the opacities lie and what the lung looks like, from the canonical slices."""

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.diagnose.canonical import Canonical
from pulmo.labels import Lesion, Side
from pulmo.measure.figures import Measurements

_TRACE_PERCENT = 0.1  # added to the opacity, so that a clear chest gives no logarithm of zero and no 0/0
_SPOT_PX = 12


def extent_features(figures: Measurements) -> dict[str, float]:
    """From the whole scan. With next to no opacity, where it lies means nothing, so those shares tend to one half."""
    involvement = figures.involvement
    total = involvement.percent
    dense = involvement.by_class[Lesion.CONSOLIDATION.key].percent or 0
    less, more = sorted(side.percent or 0 for side in involvement.by_side.values())

    def share(percent: float | None) -> float:
        return (total * (50 if percent is None else percent) + _TRACE_PERCENT * 50) / (total + _TRACE_PERCENT) / 100

    return {
        "extent_of_opacity": _log(total),
        "extent_of_ground_glass": _log(max(total - dense, 0)),
        "extent_of_consolidation": _log(dense),
        "extent_of_effusion": _log(figures.effusion.percent if figures.effusion else 0),
        "opacity_in_the_less_affected_lung": _log(less),
        "opacity_in_the_more_affected_lung": _log(more),
        "evenness_between_the_lungs": 2 * less / (less + more + _TRACE_PERCENT),
        "consolidated_share_of_the_opacity": dense / (total + _TRACE_PERCENT),
        "peripheral_share_of_the_opacity": share(involvement.peripheral_percent),
        "posterior_share_of_the_opacity": share(involvement.posterior_percent),
    }


def pattern_features(slices: Canonical) -> dict[str, float]:
    lung = slices.lungs > 0
    opacity = lung & (slices.lesions > 0)
    inner = slices.inner
    clear = inner & ~opacity if (inner & ~opacity).any() else lung
    trace = _TRACE_PERCENT / 100 * lung.sum()
    by_side = np.array(
        [[(own & (sides == side)).sum() for side in Side] for own, sides in zip(opacity, slices.lungs, strict=True)]
    )
    spots = np.concatenate(
        [cv2.connectedComponentsWithStats(each.view(np.uint8))[2][1:, cv2.CC_STAT_AREA] for each in opacity]
    )
    right, left = ((slices.lungs == side).sum() for side in Side)

    # Densities are relative to the patient's own clear lung, since a picture's window is unknown.
    air = float(np.median(slices.hu[clear]))
    density = (slices.hu - air) / max(-air, 100)
    fine, coarse = (np.stack([cv2.GaussianBlur(each, (0, 0), sigma) for each in density]) for sigma in (1.5, 4))

    def in_opacity(values: NDArray, otherwise: float) -> float:
        return (values[opacity].sum() + trace * otherwise) / (opacity.sum() + trace)

    features = {
        "slices_with_opacity": np.mean(by_side.sum(axis=1) >= _SPOT_PX),
        "slices_with_opacity_in_both_lungs": np.mean(by_side.min(axis=1) >= _SPOT_PX),
        "number_of_separate_opacities": np.log1p(10 * np.sum(spots >= _SPOT_PX) / len(lung)),
        "typical_size_of_an_opacity": np.log1p(np.sum(spots.astype(float) ** 2) / (spots.sum() + trace)),
        "opacity_touching_the_pleura": in_opacity(~inner, 0.2),
        "density_of_the_opacity": in_opacity(density, 0.4),
        "unevenness_of_the_opacity": in_opacity(np.abs(density - fine), 0.05),
        "difference_in_lung_size": abs(right / (right + left) - 0.53),
        "dense_specks_in_clear_lung": np.mean(density[clear] > 0.35),
        "haze_in_clear_lung": np.mean((fine[clear] > 0.08) & (np.abs(density - fine)[clear] < 0.03)),
        "dark_patches_in_clear_lung": np.mean(fine[clear] < -0.05),
        "patchiness_of_clear_lung": np.percentile(np.abs(fine - coarse)[clear][::5], 50),
    }
    return {name: float(value) for name, value in features.items()}


def _log(percent: float) -> float:
    return float(np.log10(percent + _TRACE_PERCENT))
