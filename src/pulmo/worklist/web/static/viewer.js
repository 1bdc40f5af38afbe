// Three planes through one point, with one window and one set of overlays.

import { Pane } from "./pane.js";
import { Volume, palette } from "./volume.js";

export class Viewer {
  version = 0; // goes up whenever all panes must be painted again
  isLoaded = false;
  ring = null;
  isMeasuring = false;
  #showsOverlays = true;

  /** `start` is the point of the main finding, if there is one. */
  constructor(element, study, start) {
    const { grid, approximate } = study.result;
    Object.assign(this, { element, study, volume: new Volume(grid), hasHu: !approximate });
    // Without a finding, the sagittal plane starts in the right lung; the middle would show the spine.
    this.point = start ?? [study.key_slice, Math.floor(0.55 * grid.shape[1]), Math.floor(0.3 * grid.shape[2])];
    this.panes = [...element.querySelectorAll(".pane")].map((pane) => new Pane(pane, this));
    this.main = this.panes[0];
    this.presets = [...element.querySelectorAll("[name=window]")];
    for (const preset of this.presets) preset.onclick = () => this.setWindow(+preset.dataset.level, +preset.dataset.width);
    element.querySelector(".overlays").onchange = () => this.#setOverlays(true);
    this.ruler = element.querySelector(".ruler");
    this.ruler?.addEventListener("click", () => {
      this.ruler.ariaPressed = this.isMeasuring = !this.isMeasuring;
      this.#refresh();
    });
    this.presets[0].click();
  }

  async load() {
    const { id, analysis, slab_slices } = this.study;
    await this.volume.load(`/api/studies/${id}/analyses/${analysis}/slabs`, slab_slices, () => this.point[0], () => this.#refresh());
    this.isLoaded = true;
    this.#refresh();
    this.element.classList.add("loaded");
  }

  draw() {
    for (const pane of this.panes) pane.draw();
  }

  setWindow(level, width) {
    Object.assign(this, { level, width: Math.max(width, 10) });
    for (const preset of this.presets) preset.checked = +preset.dataset.level === level && +preset.dataset.width === width;
    this.#setOverlays(this.#showsOverlays);
  }

  makeMain(name) {
    this.main = this.panes.find((pane) => pane.name === name) ?? this.main;
    for (const pane of this.panes) {
      pane.element.classList.toggle("main", pane === this.main);
      Object.assign(pane, { zoom: 1, pan: [0, 0] });
    }
    this.draw();
  }

  jump([slice, row, column, radius]) {
    this.point = [slice, row, column];
    this.ring = { point: [...this.point], radius };
    for (const pane of this.panes) pane.reveal(this.point);
    this.#refresh();
  }

  /** What each key does. */
  get keys() {
    const scroll = (slices) => () => (this.main.number += slices);
    return {
      ...Object.fromEntries(this.presets.map((preset, index) => [index + 1, () => preset.click()])),
      ...Object.fromEntries(this.panes.map(({ name }) => [name[0], () => this.makeMain(name)])),
      arrowup: scroll(-1),
      arrowdown: scroll(1),
      pageup: scroll(-10),
      pagedown: scroll(10),
      home: scroll(-Infinity),
      end: scroll(Infinity),
      "+": () => this.main.zoomBy(1.25),
      "=": () => this.main.zoomBy(1.25),
      "-": () => this.main.zoomBy(0.8),
      0: () => this.makeMain(this.main.name),
      m: () => this.ruler?.click(),
      o: () => this.#setOverlays(!this.#showsOverlays),
      x: () => this.element.classList.toggle("plain-view"),
    };
  }

  #setOverlays(areShown) {
    this.#showsOverlays = areShown;
    this.element.querySelector(".overlays").style.opacity = areShown ? 1 : 0.4;
    const boxes = areShown ? [...this.element.querySelectorAll("[name=overlay]:checked")] : [];
    const rgb = (colour) => colour.match(/\w\w/g).map((pair) => parseInt(pair, 16));
    this.colours = new Map(boxes.map((box) => [+box.value, rgb(box.dataset.colour)]));
    this.palette = palette(this.level, this.width, this.colours);
    this.#refresh();
  }

  #refresh() {
    this.version++;
    this.draw();
  }
}
