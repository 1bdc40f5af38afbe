// A study's voxels, and the planes through them. A voxel is HU + 1024 in its low 12 bits, then the lesion class in
// 3 bits, then 1 for lung. A point is [slice from the feet, row from the front, column from the patient's right].

export const HU_OFFSET = 1024;
export const LUNG = 8;
const PARALLEL_LOADS = 4;

export class Volume {
  constructor(grid) {
    this.shape = grid.shape;
    this.slices = new Array(this.shape[0]);
    const [sliceMm, rowMm, columnMm] = grid.spacing_mm ?? [1, 1, 1];
    const heights = grid.slice_positions_mm ?? Array.from(this.slices, (_, index) => index * sliceMm);
    const spanMm = heights.at(-1) - heights[0];
    // Upright planes get evenly spaced lines from the head down, each showing the slice nearest to its height.
    const steps = Math.min(Math.round(spanMm / sliceMm), 4 * heights.length);
    const lineMm = spanMm / steps || sliceMm;
    let nearest = heights.length - 1;
    this.lines = Array.from({ length: steps + 1 }, (_, line) => {
      while (nearest && heights.at(-1) - line * lineMm < (heights[nearest] + heights[nearest - 1]) / 2) nearest--;
      return nearest;
    });
    this.lineOf = (slice) => (heights.at(-1) - heights[slice]) / lineMm;
    const [, rows, columns] = this.shape;
    // `axis` is the one that scrolls; `across` and `down` are those of the picture.
    this.planes = {
      axial: { axis: 0, across: 2, down: 1, width: columns, height: rows, pixelMm: [columnMm, rowMm] },
      coronal: { axis: 1, across: 2, down: 0, width: columns, height: steps + 1, pixelMm: [columnMm, lineMm] },
      sagittal: { axis: 2, across: 1, down: 0, width: rows, height: steps + 1, pixelMm: [rowMm, lineMm] },
    };
  }

  /** Fetches all slabs, those nearest to the slice `wanted()` first. */
  async load(path, slabSlices, wanted, onSlab) {
    const area = this.shape[1] * this.shape[2];
    const left = Array.from({ length: Math.ceil(this.shape[0] / slabSlices) }, (_, number) => number);
    const distance = (number) => Math.abs(number - Math.floor(wanted() / slabSlices));
    const work = async () => {
      while (left.length) {
        const number = left.sort((a, b) => distance(b) - distance(a)).pop();
        const response = await fetch(`${path}/${number}`);
        if (!response.ok) throw new Error("Some images did not load. Load the page again.");
        const voxels = new Uint16Array(await response.arrayBuffer());
        for (let index = 0; index * area < voxels.length; index++) {
          this.slices[number * slabSlices + index] = voxels.subarray(index * area, (index + 1) * area);
        }
        onSlab();
      }
    };
    await Promise.all(Array.from({ length: PARALLEL_LOADS }, work));
  }

  /** The voxels of one plane. Slices that are not loaded yet show as air. */
  cut({ axis, width, height }, index) {
    if (axis === 0) return this.slices[index] ?? new Uint16Array(width * height);
    const columns = this.shape[2];
    const [start, stride] = axis === 1 ? [index * columns, 1] : [index, columns];
    const voxels = new Uint16Array(width * height);
    this.lines.forEach((number, line) => {
      const slice = this.slices[number];
      if (slice) for (let x = 0; x < width; x++) voxels[line * width + x] = slice[start + x * stride];
    });
    return voxels;
  }

  hu([slice, row, column]) {
    return this.slices[slice] && (this.slices[slice][row * this.shape[2] + column] & 0xfff) - HU_OFFSET;
  }
}

/** The colour of every possible voxel, as little-endian RGBA. `colours` has [r, g, b] for each shown overlay. */
export function palette(level, width, colours) {
  const table = new Uint32Array(65536);
  for (let label = 0; label < 16; label++) {
    const tint = colours.get(label & ~LUNG);
    const [red, green, blue] = tint ?? [0, 0, 0];
    const share = tint ? 0.16 : 0;
    for (let value = 0; value < 4096; value++) {
      const grey = (1 - share) * 255 * Math.min(1, Math.max(0, (value - HU_OFFSET - level) / width + 0.5));
      table[(label << 12) | value] =
        (255 << 24) | ((grey + share * blue) << 16) | ((grey + share * green) << 8) | (grey + share * red);
    }
  }
  return table;
}

// Marching squares: for each pattern of a cell's corners, the sides (top, right, bottom, left) that its lines join.
const JOINS = [[], [3, 0], [0, 1], [3, 1], [1, 2], [3, 0, 1, 2], [0, 2], [3, 2], [2, 3], [0, 2], [0, 1, 2, 3], [1, 2], [1, 3], [0, 1], [3, 0], []];
const SIDES = [[1, 0.5], [1.5, 1], [1, 1.5], [0.5, 1]];

/** For each of the `overlays`, its outline in the plane's pixels. */
export function outlines(voxels, width, overlays) {
  const paths = new Map(overlays.map((overlay) => [overlay, new Path2D()]));
  for (let at = 0, end = paths.size && voxels.length - width - 1; at < end; at++) {
    const a = voxels[at] >> 12, b = voxels[at + 1] >> 12, c = voxels[at + width + 1] >> 12, d = voxels[at + width] >> 12;
    if ((a === b && a === c && a === d) || (at + 1) % width === 0) continue;
    const x = at % width, y = (at - x) / width;
    for (const [overlay, path] of paths) {
      const mask = overlay === LUNG ? LUNG : LUNG - 1;
      const has = (label) => (label & mask) === overlay;
      JOINS[has(a) | (has(b) << 1) | (has(c) << 2) | (has(d) << 3)].forEach((side, number) => {
        path[number % 2 ? "lineTo" : "moveTo"](x + SIDES[side][0], y + SIDES[side][1]);
      });
    }
  }
  return paths;
}
