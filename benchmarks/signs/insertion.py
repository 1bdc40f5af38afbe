"""Draws findings of known size into a scan. They test the detectors' logic amid real anatomy, not their accuracy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from pulmo.labels import Lesion
from pulmo.measure.signs.chest import Chest
from pulmo.morphology import depth, hull
from pulmo.scan.greys import AIR_HU, TISSUE_HU
from pulmo.scan.segmentation import Segmentation
from pulmo.scan.types import Scan

WHOLE_CHEST = "ground_glass", "consolidation", "pleural_effusion", "bilateral", "peripheral", "multifocal", "emphysema"
_PICTURES_SHOWING = 3
_BLUR_MM = 0.5
_PICTURE_THICKNESS_MM = 1.5
_SCATTER_HU = 10  # air in the body reads a little above air outside


@dataclass
class Space:
    """One thin layer around a site. Coordinates are millimetres from the site, and `inward` points to the hilum."""

    up: float
    inward: NDArray
    across: NDArray
    lung: NDArray  # of the site's side
    pleura_mm: NDArray  # distance to the edge of that lung
    wall_mm: NDArray  # distance to the chest wall
    back_mm: NDArray  # rows, in millimetres
    pixel_mm: float
    seed: int

    def rng(self) -> np.random.Generator:
        """The same in every layer."""
        return np.random.default_rng(self.seed)

    def within(self, distance_mm: NDArray, limit_mm: float | NDArray) -> NDArray:
        """The share of each pixel that is nearer than the limit."""
        return ((limit_mm - distance_mm) / self.pixel_mm + 0.5).clip(0, 1)

    def sheet(self, distance_mm: NDArray, thickness_mm: float) -> NDArray:
        return self.within(distance_mm, thickness_mm / 2) - self.within(distance_mm, -thickness_mm / 2)

    def ball(self, diameter_mm: float, lumpiness: float = 0.08) -> NDArray:
        lumps = sum(np.sin((a * self.up + b * self.inward + c * self.across) * 5 / diameter_mm + d)
                    for a, b, c, d in self.rng().normal(size=(4, 4))) / 1.4  # fmt: skip
        distance_mm = np.sqrt(self.up**2 + self.inward**2 + self.across**2)
        return self.within(distance_mm, diameter_mm / 2 * (1 + lumpiness * lumps))

    def tube(self, width_mm: float, length_mm: float, turn: float = 0) -> NDArray:
        """Roughly toward the hilum, and up to 10 degrees out of the slice."""
        yaw, pitch = self.rng().uniform(-1, 1, 2) * (0.3, 0.17) + (turn, 0)
        along = (self.inward * np.cos(yaw) + self.across * np.sin(yaw)) * np.cos(pitch) + self.up * np.sin(pitch)
        off_mm = np.sqrt((self.up**2 + self.inward**2 + self.across**2 - along**2).clip(0))
        return self.within(off_mm, width_mm / 2) * self.within(abs(along), length_mm / 2)

    def walls(self, cell_mm: float, thickness_mm: float, reach_mm: float) -> NDArray:
        """The walls of a foam: the Voronoi cells of a jittered lattice."""
        steps = np.arange(-reach_mm - cell_mm, reach_mm + 2 * cell_mm, cell_mm)
        seeds = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
        seeds = seeds + self.rng().uniform(-0.3, 0.3, seeds.shape) * cell_mm + self.rng().uniform(0, cell_mm, 3)
        radius_mm = np.sqrt(max(reach_mm**2 - self.up**2, 0))
        is_close = (abs(seeds[:, 0] - self.up) < 1.2 * cell_mm) & (np.hypot(*seeds.T[1:]) < radius_mm + cell_mm)
        seeds = seeds[is_close].astype(np.float32)
        near = (np.hypot(self.inward, self.across) < radius_mm) & (self.wall_mm > 0)
        if len(seeds) < 2:
            return np.zeros(near.shape)
        points = np.column_stack([np.full(near.sum(), self.up), self.inward[near], self.across[near]]).astype(
            np.float32
        )
        squares = (points**2).sum(axis=1)[:, None] - 2 * points @ seeds.T + (seeds**2).sum(axis=1)
        closest = squares.argmin(axis=1)[:, None]
        nearest = np.hstack(
            [closest, np.where(np.arange(len(seeds)) == closest, np.inf, squares).argmin(axis=1)[:, None]]
        )
        first, second = np.take_along_axis(squares, nearest, axis=1).T
        distance_mm = np.full(near.shape, cell_mm, float)
        distance_mm[near] = (second - first) / (2 * np.linalg.norm(np.diff(seeds[nearest], axis=1)[:, 0], axis=1))
        return self.sheet(distance_mm, thickness_mm)


class Insert(NamedTuple):
    sign: str
    words: str
    draw: Callable[[Space], tuple[NDArray | float, NDArray | float]]  # the share made tissue, then the share made air
    reach_mm: float
    wall_mm: tuple[float, float]  # how far from the chest wall its centre may lie
    clearance_mm: float = 0  # and how far at least from any edge of the lung
    sides: tuple[int | None, ...] = (None,)  # one site for each; None is either side
    in_front: bool = False


def _over(*shares: NDArray | float) -> NDArray:
    return 1 - np.prod([1 - np.asarray(each) for each in np.broadcast_arrays(*shares)], axis=0)


def _glass(space: Space, diameter_mm: float = 45) -> NDArray:
    return 0.35 * space.ball(diameter_mm, 0.15)


def _stripe(space: Space) -> tuple[NDArray, float]:
    yaw, lean, bend = space.rng().uniform(-1, 1, 3) * (0.6, 0.5, 0.008)
    along = space.inward * np.cos(yaw) + space.across * np.sin(yaw)
    off_mm = space.across * np.cos(yaw) - space.inward * np.sin(yaw) + lean * space.up + bend * along**2
    return space.sheet(abs(off_mm), 2.5) * space.within(along, 22) * (along > -30) * (abs(space.up) < 10), 0


def _honeycomb(space: Space) -> tuple[NDArray, NDArray]:
    patch = space.ball(50) * space.within(space.wall_mm, 22)
    return patch, patch * (1 - space.walls(7, 1.5, 30))


def _pneumothorax(space: Space, gap_mm: float) -> tuple[NDArray, NDArray]:
    gap = gap_mm * (1 - (space.across**2 + space.up**2 + space.inward.clip(0) ** 2 / 4) / (50 + 2 * gap_mm) ** 2)
    pleura = space.sheet(abs(space.wall_mm - gap), 0.3)
    return _over(pleura, 0.02), space.within(space.wall_mm, gap - 0.5)


def _collapse(space: Space) -> tuple[NDArray, NDArray]:
    stump = space.within(-space.wall_mm, -55)
    return stump, 1 - stump


def _effusion(space: Space) -> tuple[NDArray, float]:
    lowest = np.where(space.lung, space.back_mm, -np.inf).max(axis=0)
    meniscus = np.where(np.isfinite(lowest), 0.5 * lowest + 0.5 * lowest.max(), np.inf)
    return 0.97 * space.within(-space.back_mm, 22 * (1 - (space.up / 90) ** 2) - meniscus), 0


INSERTS = {
    "glass": Insert("ground_glass", "45 mm patch", lambda s: (_glass(s), 0), 30, (15, 40), 12),
    "consolidation": Insert(
        "consolidation", "45 mm patch with a hazy rim",
        lambda s: (_over(0.9 * s.ball(45, 0.2), 0.3 * s.ball(54, 0.2)), 0), 36, (10, 25), 10,
    ),
    "effusion": Insert("pleural_effusion", "20 mm deep", _effusion, 200, (20, 40), 15),
    "bilateral": Insert("bilateral", "a 45 mm patch in each lung", lambda s: (_glass(s), 0), 30, (15, 40), 12, (1, 2)),
    "peripheral": Insert("peripheral", "60 mm patch on the pleura", lambda s: (_glass(s, 60), 0), 40, (2, 5)),
    "multifocal": Insert(
        "multifocal", "four 30 mm patches", lambda s: (_glass(s, 30), 0), 22, (12, 40), 10, (1, 2, 1, 2)
    ),
    "paving": Insert(
        "crazy_paving", "45 mm patch, 8 mm cells, 1 mm lines",
        lambda s: (_over(_glass(s), s.ball(45, 0.15) * s.walls(8, 1, 28)), 0), 30, (15, 35), 14,
    ),
    "septa": Insert(
        "septal_thickening", "60 mm patch, 14 mm lobules, 1 mm septa",
        lambda s: (s.ball(60) * s.walls(14, 1, 35), 0), 36, (20, 35), 18,
    ),
    "stripe": Insert("fibrous_stripes", "35 mm long, 2.5 mm thick", _stripe, 34, (11, 14), 11),
    "honeycomb": Insert("honeycombing", "50 mm patch, 7 mm cysts, 1.5 mm walls", _honeycomb, 30, (8, 12), 8),
    "bronchogram": Insert(
        "air_bronchogram", "3 mm wide, 30 mm long",
        lambda s: (_over(0.95 * s.ball(42, 0.15), 0.3 * s.ball(52, 0.15)), s.tube(3, 30)), 32, (18, 28), 17,
    ),
    "vessel": Insert(
        "vessel_thickening", "4 mm wide, in ground glass",
        lambda s: (_over(_glass(s), s.tube(4, 30)), 0), 30, (18, 22), 17,
    ),
    "cavity": Insert("cavity", "22 mm, with a 4 mm wall", lambda s: (s.ball(22), s.ball(14)), 15, (12, 40), 12),
    "small nodule": Insert("nodule_or_mass", "8 mm", lambda s: (s.ball(8), 0), 7, (8, 45), 8),
    "nodule": Insert("nodule_or_mass", "12 mm", lambda s: (s.ball(12), 0), 9, (10, 45), 10),
    "large nodule": Insert("nodule_or_mass", "20 mm", lambda s: (s.ball(20), 0), 14, (14, 45), 14),
    "pleural nodule": Insert("nodule_or_mass", "16 mm, on the pleura", lambda s: (s.ball(16), 0), 12, (5, 7), 5),
    "mass": Insert("nodule_or_mass", "40 mm", lambda s: (s.ball(40), 0), 27, (18, 40), 18),
    "emphysema": Insert(
        "emphysema", "10 mm holes in a fifth of the lung",
        lambda s: (0, s.within(_from_lattice(s, 14), 5) * (s.pleura_mm > 2)), 300, (20, 40), 15, (1, 2),
    ),
    "pneumothorax": Insert("pneumothorax", "15 mm gap", lambda s: _pneumothorax(s, 15), 90, (1, 3), in_front=True),
    "large pneumothorax": Insert(
        "pneumothorax", "35 mm gap", lambda s: _pneumothorax(s, 35), 130, (1, 3), in_front=True
    ),
    "collapse": Insert("pneumothorax", "whole lung collapsed", _collapse, 300, (20, 40), 15),
}  # fmt: skip


def _from_lattice(space: Space, step_mm: float) -> NDArray:
    return np.sqrt(sum((axis % step_mm - step_mm / 2) ** 2 for axis in (space.up, space.inward, space.across)))


class Site(NamedTuple):
    slice: int
    row: int
    column: int
    side: int


class Inserted(NamedTuple):
    scan: Scan
    sites: list[Site]
    changed: slice  # of the slices


def insert(scan: Scan, masks: Segmentation, finding: Insert, seed: int) -> Inserted:
    """A copy of the scan with the finding at a random place in clear lung. Of lone pictures, one gets it,
    or up to three if the sign is a share of the whole lung.
    """
    rng = np.random.default_rng(seed)
    chest = Chest.of(scan, masks)
    hu = scan.axial.copy()
    sites: list[Site] = []
    either = rng.integers(1, 3)
    for _ in range(1 if chest.is_volume or finding.sign not in WHOLE_CHEST else _PICTURES_SHOWING):
        own: list[Site] = []
        for side in finding.sides:
            own.append(_site(chest, finding, side or either, own, rng))
        sites += own
    changed = [index for site in sites for index in _draw(hu, chest, finding, site, rng)]
    return Inserted(replace(scan, hu=scan.orientation.from_axial(hu)), sites, slice(min(changed), max(changed) + 1))


def marked(key: str, scan: Scan, clear: Scan, masks: Segmentation) -> Segmentation:
    """Masks for a phantom with a finding, in place of an engine's: an inserted opacity is marked by its density."""
    lesions = masks.lesions.copy()
    if key in ("paving", "vessel", "bronchogram"):
        for own, lung, hu, before in zip(lesions, masks.lungs, scan.axial, clear.axial, strict=True):
            hazy = (cv2.blur(hu - before, (7, 7)) > 150) & (lung > 0)
            own[hazy] = np.where(cv2.blur(hu, (7, 7)) > -250, Lesion.CONSOLIDATION, Lesion.GROUND_GLASS)[hazy]
    return Segmentation(masks.lungs, lesions)


def _site(chest: Chest, finding: Insert, side: int, others: list[Site], rng: np.random.Generator) -> Site:
    lungs, lesions = chest.segmentation.lungs, chest.segmentation.lesions
    areas = (lungs[:, ::4, ::4] == side).sum(axis=(1, 2))
    slices = rng.permutation(np.flatnonzero(areas > 0.7 * areas.max()))
    if others and not chest.is_volume:
        slices = [others[0].slice, *slices]
    for index in slices:
        pixel_mm, lung = chest.pixel_mm[index].mean(), lungs[index] == side
        wall_mm = _wall_mm(lungs[index], pixel_mm)
        taken = lesions[index] > 0
        for other in others:
            taken[other.row, other.column] = True
        room_mm = min(finding.reach_mm, 40) * (2 if others else 1)
        fits = lung & (wall_mm >= finding.wall_mm[0]) & (wall_mm <= finding.wall_mm[1])
        fits &= (depth(lung) * pixel_mm >= finding.clearance_mm) & (depth(~taken) * pixel_mm > room_mm)
        rows, columns = np.nonzero(fits)
        if finding.in_front and len(rows):
            front = rows < np.percentile(rows, 35)
            front &= abs(columns - np.nonzero(lungs[index])[1].mean()) * pixel_mm > 45
            rows, columns = rows[front], columns[front]
        if len(rows):
            at = rng.integers(len(rows))
            return Site(int(index), int(rows[at]), int(columns[at]), int(side))
    raise LookupError(f"no room for {finding.sign}")


def _wall_mm(lungs: NDArray, pixel_mm: float) -> NDArray:
    inside = np.pad(hull(lungs > 0), 1).view(np.uint8)
    return cv2.distanceTransform(inside, cv2.DIST_L2, 5)[1:-1, 1:-1] * pixel_mm


def _draw(hu: NDArray, chest: Chest, finding: Insert, site: Site, rng: np.random.Generator) -> list[int]:
    """Average the finding over each slice's thickness, blur it as a scanner does, and put the noise back."""
    lungs, pixel_mm = chest.segmentation.lungs, chest.pixel_mm[site.slice].mean()
    reach = int(finding.reach_mm / pixel_mm) + 2
    left, top, width, height = cv2.boundingRect((lungs == site.side).any(axis=0).view(np.uint8))
    box = np.s_[
        max(site.row - reach, top - 4, 0) : min(site.row + reach, top + height + 4, hu.shape[1]),
        max(site.column - reach, left - 4, 0) : min(site.column + reach, left + width + 4, hu.shape[2]),
    ]
    rows, columns = ((np.mgrid[box] - np.reshape(site[1:3], (2, 1, 1))) * pixel_mm).astype(np.float32)
    toward = np.argwhere(hull(lungs[site.slice] > 0)).mean(axis=0) - site[1:3]
    down, right = (toward / np.linalg.norm(toward)).tolist()
    plain = hu[site.slice].astype(np.float32)
    noise_hu = 1.6 * np.median(abs(plain - cv2.medianBlur(plain, 5))[lungs[site.slice] > 0])

    thickness_mm = chest.slice_mm or _PICTURE_THICKNESS_MM
    layers = round(thickness_mm / 0.7) if finding.reach_mm < 50 else 2
    layers_mm = ((np.arange(layers) + 0.5) / layers - 0.5 + rng.uniform(-0.5, 0.5) * chest.is_volume) * thickness_mm
    offsets_mm = dict(enumerate(chest.offsets_mm(site.slice))) if chest.is_volume else {site.slice: 0.0}
    seed, changed = int(rng.integers(2**32)), []
    for index, offset_mm in offsets_mm.items():
        if abs(offset_mm) > finding.reach_mm + thickness_mm or not (lungs[index][box] == site.side).any():
            continue
        lung = lungs[index] == site.side
        geometry = lung[box], depth(lung)[box] * pixel_mm, _wall_mm(lungs[index], pixel_mm)[box], rows, pixel_mm, seed
        image = hu[index][box].astype(np.float32)
        # Out to the true pleura, which the mask may fall short of, but not into the wall.
        inside = lung[box] | (depth(~lung)[box] * pixel_mm < 3) & (image < -100)
        kept, added = np.zeros((2, *image.shape), np.float32)
        for layer_mm in layers_mm:
            space = Space(offset_mm + layer_mm, rows * down + columns * right, columns * down - rows * right, *geometry)
            tissue, air = finding.draw(space)
            tissue, air = tissue * inside, air * (inside & (lung[box] & (space.pleura_mm > 2) | (image < -500)))
            kept += (1 - tissue) * (1 - air) / layers
            added += (tissue * (1 - air) * TISSUE_HU + air * (AIR_HU + _SCATTER_HU)) / layers
        kept, added = (cv2.GaussianBlur(each, (0, 0), _BLUR_MM / pixel_mm) for each in (kept, added))
        noise = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), _BLUR_MM / pixel_mm)
        hu[index][box] = image * kept + added + noise * noise_hu / noise.std() * np.sqrt((1 - kept**2).clip(0))
        changed.append(index)
    return changed
