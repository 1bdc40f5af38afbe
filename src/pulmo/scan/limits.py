"""The sizes past which an input is refused, from its headers alone."""

import math

from pulmo.errors import InputError

MAX_VOXELS = 2**30  # 4,096 slices of 512 x 512
MAX_SIDE_PX = 10_000
MAX_FILES = 50_000
MAX_ARCHIVE_BYTES = 16 * 2**30  # unpacked


def require_within_limits(shape: tuple[int, ...], name: object) -> None:
    if math.prod(shape) > MAX_VOXELS or max(shape) > MAX_SIDE_PX:
        size = " x ".join(map(str, shape))
        cause = f"its {size} voxels pass the limit of {MAX_VOXELS:,} in all and {MAX_SIDE_PX:,} a side"
        raise InputError(name, cause, "Export the chest alone, or with thicker slices")
