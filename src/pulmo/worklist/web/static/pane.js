// One plane of the viewer: draws it, and turns the mouse into scrolling, pointing, measuring, panning, zoom and window.

import { outlines } from "./volume.js";

const WHEEL_STEP = 40; // a touchpad sends many small moves
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export class Pane {
  zoom = 1;
  pan = [0, 0];
  #drawn = "";
  #wheel = 0;
  #line = null; // what was measured: a slice, and two ends in its pixels

  constructor(element, viewer) {
    Object.assign(this, { element, viewer, name: element.dataset.plane });
    this.plane = viewer.volume.planes[this.name];
    this.count = viewer.volume.shape[this.plane.axis];
    this.canvas = element.querySelector("canvas");
    this.context = this.canvas.getContext("2d", { alpha: false });
    this.picture = new OffscreenCanvas(this.plane.width, this.plane.height);
    this.pixels = new ImageData(this.plane.width, this.plane.height);
    this.slider = Object.assign(element.querySelector("input"), { max: this.count });
    this.#listen();
    new ResizeObserver(([{ contentRect }]) => {
      this.size = [contentRect.width, contentRect.height];
      [this.canvas.width, this.canvas.height] = this.size.map((length) => Math.round(length * devicePixelRatio));
      this.#drawn = "";
      this.draw();
    }).observe(element);
  }

  /** Slices are numbered from the head, as in the report. */
  get number() {
    const index = this.viewer.point[this.plane.axis];
    return this.plane.axis ? index + 1 : this.count - index;
  }

  set number(wanted) {
    const number = clamp(wanted, 1, this.count);
    this.viewer.point[this.plane.axis] = this.plane.axis ? number - 1 : this.count - number;
    this.viewer.draw();
  }

  /** From the plane's pixels to the element's. */
  get placement() {
    const { width, height, pixelMm } = this.plane;
    const fit = Math.min(this.size[0] / (width * pixelMm[0]), this.size[1] / (height * pixelMm[1]));
    return new DOMMatrix()
      .translate(this.size[0] / 2 + this.pan[0], this.size[1] / 2 + this.pan[1])
      .scale(fit * this.zoom * pixelMm[0], fit * this.zoom * pixelMm[1])
      .translate(-width / 2, -height / 2);
  }

  onScreen(point) {
    const y = this.plane.down ? point[this.plane.down] : this.viewer.volume.lineOf(point[0]);
    return this.placement.transformPoint({ x: point[this.plane.across] + 0.5, y: y + 0.5 });
  }

  /** Zooms around a place on the screen, by default the viewer's point. */
  zoomBy(factor, { x, y } = this.onScreen(this.viewer.point)) {
    const change = clamp(this.zoom * factor, 0.5, 16) / this.zoom;
    this.zoom *= change;
    this.pan = [x, y].map((at, axis) => (at - this.size[axis] / 2) * (1 - change) + this.pan[axis] * change);
    this.draw();
  }

  /** Pans a zoomed picture until the point can be seen. */
  reveal(point) {
    const { x, y } = this.onScreen(point);
    this.pan = [x, y].map((at, axis) => this.pan[axis] + (at < 0 || at > this.size[axis] ? this.size[axis] / 2 - at : 0));
  }

  draw() {
    if (!this.size?.[0]) return;
    const { viewer, element } = this;
    const state = [this.number, this.zoom, this.pan, viewer.version].join();
    if (state !== this.#drawn) {
      this.#drawn = state;
      this.#paint();
      const isLoaded = this.plane.axis ? viewer.isLoaded : viewer.volume.slices[viewer.point[0]];
      const title = this.name[0].toUpperCase() + this.name.slice(1);
      element.querySelector(".position").textContent = `${title} ${this.number} / ${this.count}${isLoaded ? "" : ", loading"}`;
      element.querySelector(".window").textContent = `W ${Math.round(viewer.width)}  L ${Math.round(viewer.level)}`;
      this.slider.value = this.number;
    }
    const { x, y } = this.onScreen(viewer.point);
    element.querySelector(".across").style.transform = `translateY(${y}px)`;
    element.querySelector(".down").style.transform = `translateX(${x}px)`;
  }

  #paint() {
    const { context, viewer, plane } = this;
    const index = viewer.point[plane.axis];
    const voxels = viewer.volume.cut(plane, index);
    const [colours, table] = [new Uint32Array(this.pixels.data.buffer), viewer.palette];
    for (let at = 0; at < voxels.length; at++) colours[at] = table[voxels[at]];
    this.picture.getContext("2d").putImageData(this.pixels, 0, 0);

    const placement = new DOMMatrix().scale(devicePixelRatio).multiply(this.placement);
    context.reset();
    context.setTransform(placement);
    context.drawImage(this.picture, 0, 0);
    context.resetTransform();
    context.lineWidth = devicePixelRatio;
    for (const [overlay, outline] of outlines(voxels, plane.width, [...viewer.colours.keys()])) {
      const path = new Path2D();
      path.addPath(outline, placement);
      context.strokeStyle = `rgb(${viewer.colours.get(overlay)})`;
      context.stroke(path);
    }
    this.#paintLine(placement);
    const ring = viewer.ring;
    if (ring?.point[plane.axis] === index) {
      const { x, y } = this.onScreen(ring.point);
      context.scale(devicePixelRatio, devicePixelRatio);
      Object.assign(context, { strokeStyle: "#00e5ff", lineWidth: 1.5 });
      context.setLineDash([7, 5]);
      context.arc(x, y, ring.radius * this.placement.a + 10, 0, 2 * Math.PI);
      context.stroke();
    }
  }

  #paintLine(placement) {
    const { context, plane } = this;
    const label = this.element.querySelector(".length");
    label.textContent = "";
    if (!this.viewer.isMeasuring || this.#line?.number !== this.number) return;
    const { from, to } = this.#line;
    const path = new Path2D();
    path.addPath(new Path2D(`M${from.x} ${from.y}L${to.x} ${to.y}`), placement);
    Object.assign(context, { strokeStyle: "#7dffb0", lineWidth: 2 * devicePixelRatio });
    context.stroke(path);
    label.textContent = `${Math.hypot((to.x - from.x) * plane.pixelMm[0], (to.y - from.y) * plane.pixelMm[1]).toFixed(1)} mm`;
  }

  #inPlane(event) {
    return this.placement.inverse().transformPoint({ x: event.offsetX, y: event.offsetY });
  }

  #pointAt(event) {
    const { plane, viewer } = this;
    const { x, y } = this.#inPlane(event);
    const line = clamp(Math.floor(y), 0, plane.height - 1);
    const point = [...viewer.point];
    point[plane.across] = clamp(Math.floor(x), 0, plane.width - 1);
    point[plane.down] = plane.down ? line : viewer.volume.lines[line];
    return point;
  }

  #listen() {
    const { canvas, viewer } = this;
    const probe = this.element.querySelector(".probe");
    this.slider.oninput = () => (this.number = this.slider.valueAsNumber);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.ondblclick = () => viewer.makeMain(this.name);
    canvas.onpointerleave = () => (probe.textContent = "");
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (event.type === "pointerdown") canvas.setPointerCapture(event.pointerId);
      if (event.buttons & 2) {
        viewer.setWindow(viewer.level + 2 * event.movementY, viewer.width + 4 * event.movementX);
      } else if (event.buttons & 4 || (event.buttons && event.shiftKey)) {
        this.pan = [this.pan[0] + event.movementX, this.pan[1] + event.movementY];
      } else if (event.buttons && viewer.isMeasuring) {
        const to = this.#inPlane(event);
        const isNew = event.type === "pointerdown" || this.#line?.number !== this.number;
        this.#line = { number: this.number, from: isNew ? to : this.#line.from, to };
        this.#drawn = "";
      } else if (event.buttons) {
        viewer.point = this.#pointAt(event);
      }
      if (event.buttons) viewer.draw();
      const hu = viewer.hasHu ? viewer.volume.hu(this.#pointAt(event)) : undefined;
      probe.textContent = hu === undefined ? "" : `${hu} HU`;
    };
    this.element.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
  }

  #onWheel(event) {
    event.preventDefault();
    const distance = event.deltaMode ? Math.sign(event.deltaY) * WHEEL_STEP : event.deltaY;
    if (event.ctrlKey) return this.zoomBy(1.005 ** -clamp(distance, -40, 40), { x: event.offsetX, y: event.offsetY });
    if (Math.abs((this.#wheel += distance)) < WHEEL_STEP) return;
    this.number += Math.sign(this.#wheel);
    this.#wheel = 0;
    this.element.querySelector(".probe").textContent = "";
  }
}
