// What charts and waveforms share: a uPlot in the page's colours, and the readout.

import { byID, fill, h, show } from '../common/dom.js';
import { formatClock, formatDate } from '../common/format.js';
import { COLORS } from '../common/view.js';
import uPlot from '../vendor/uplot/uPlot.esm.js';

/** @typedef {{ color: number, field: string, value: string, note: string }} ReadoutRow */

const darkScheme = matchMedia('(prefers-color-scheme: dark)');
/** @type {ReturnType<typeof readTheme> | undefined} */
let cachedTheme;
darkScheme.addEventListener('change', () => (cachedTheme = undefined));

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
  const series = Array.from({ length: COLORS }, (_, i) => read(`series-${i}`));
  return { series, muted: read('muted'), grid: read('grid'), bad: read('bad'), surface: read('surface'), sans: read('sans') };
}

export function theme() {
  cachedTheme ??= readTheme();
  return cachedTheme;
}

/**
 * Labels an axis with as many digits as tell its ticks apart.
 * @param {number[]} ticks
 */
function tickLabels(ticks) {
  for (const digits of [6, 9, 12, 15, 17]) {
    const labels = ticks.map((tick) => {
      const rounded = Number(tick.toPrecision(digits));
      return Math.abs(rounded) >= 1e9 ? rounded.toExponential() : String(rounded);
    });
    if (new Set(labels).size === labels.length) return labels;
  }
  return ticks.map((tick, i) => (tick === ticks[i - 1] ? '' : String(tick)));
}

/**
 * Returns the range of an axis that holds some values with a little room.
 * @param {number} min
 * @param {number} max
 */
function roomyRange(min, max) {
  if (min > max) return [0, 1];
  const size = Math.max(Math.abs(min), Math.abs(max));
  const room = min === max ? size * 0.1 || 1 : Math.max((max - min) * 0.08, size * 1e-12);
  return [min - room, max + room];
}

/**
 * uPlot finds no ticks for very large or very small numbers, so it gets those in another unit.
 * @param {number} min
 * @param {number} max
 */
function unitFor(min, max) {
  const exponent = Math.floor(Math.log10(Math.max(Math.abs(min), Math.abs(max))));
  return Number.isFinite(exponent) && Math.abs(exponent) > 9 ? 10 ** Math.max(exponent, -322) : 1;
}

/** A canvas with axes, on which its owner draws. It takes the size of its element. */
export class Plot {
  /** @type {any} */
  #plot;
  #range = { x: [0, 1], y: [0, 1] };
  #unit = 1;
  #fontSize = 0;
  #options;
  #cursor = h('div', { class: 'cursor', hidden: true });

  /**
   * @param {string} label
   * @param {object} options
   * @param {boolean} options.time Whether x is Unix milliseconds.
   * @param {(pen: CanvasRenderingContext2D, scale: Scale) => void} options.draw
   */
  constructor(label, options) {
    this.element = h('div', { class: 'plot', role: 'img', 'aria-label': label, tabindex: '0' });
    this.#options = options;
  }

  close() {
    this.hideReadout();
    this.#plot?.destroy();
  }

  /**
   * @param {[number, number]} x
   * @param {number} min
   * @param {number} max
   */
  redraw(x, min, max) {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (width === 0 || height === 0) return;
    this.#unit = unitFor(min, max);
    this.#range = { x, y: roomyRange(min / this.#unit, max / this.#unit) };
    const resized = width !== this.#plot?.width || height !== this.#plot?.height;
    if (resized) this.#fit(width, height);
    this.#plot.batch(() => this.#plot.setData([x, this.#range.y]));
  }

  /**
   * Returns the x that lies under a pointer.
   * @param {number} clientX
   */
  xAt(clientX) {
    const { left, width } = this.#area();
    const [from, to] = this.#range.x;
    return from + ((clientX - left) / width) * (to - from);
  }

  /**
   * Returns where on the screen an x lies.
   * @param {number} x
   */
  clientXOf(x) {
    const { left, width } = this.#area();
    const [from, to] = this.#range.x;
    return left + ((x - from) / (to - from)) * width;
  }

  /**
   * @param {number} x
   * @param {string} title
   * @param {ReadoutRow[]} rows
   * @param {string[]} [remarks]
   */
  showReadout(x, title, rows, remarks = []) {
    const readout = byID('readout');
    const area = this.#area();
    const clientX = this.clientXOf(x);
    show(readout, [title, rows, remarks], () => [
      h('time', {}, title),
      ...rows.map(({ color, field, value, note }) =>
        h('p', { 'data-color': String(color) }, h('span', {}, field), h('b', {}, value), note && h('small', {}, note))),
      ...remarks.map((remark) => h('p', { class: 'remark' }, remark)),
    ]);
    readout.hidden = false;
    const { offsetWidth, offsetHeight } = readout;
    const beside = clientX + offsetWidth + 20 < innerWidth ? clientX + 12 : clientX - offsetWidth - 12;
    // Where it does not fit beside the cursor, it leaves the chart, so as not to cover what was pointed at.
    const clear = area.top - offsetHeight >= 8 ? area.top - offsetHeight - 4 : area.bottom + 4;
    const top = Math.min(beside < 4 ? clear : area.top, innerHeight - offsetHeight - 4);
    Object.assign(readout.style, { left: `${Math.max(4, beside)}px`, top: `${Math.max(4, top)}px` });
    this.#cursor.hidden = false;
    this.#cursor.style.left = `${clientX - area.left}px`;
  }

  hideReadout() {
    if (this.#cursor.hidden) return;
    this.#cursor.hidden = true;
    byID('readout').hidden = true;
  }

  /** @returns {DOMRect} */
  #area() {
    return (this.#plot?.over ?? this.element).getBoundingClientRect();
  }

  /**
   * @param {number} width
   * @param {number} height
   */
  #fit(width, height) {
    const fontSize = Math.round(Number.parseFloat(getComputedStyle(this.element).fontSize));
    if (fontSize === this.#fontSize) return this.#plot.setSize({ width, height });
    this.#fontSize = fontSize;
    this.#plot?.destroy();
    this.#plot = new uPlot({ width, height, ...this.#settings(fontSize) }, [[], []], this.element);
    fill(this.#plot.over, [this.#cursor]);
  }

  /** @param {number} em */
  #settings(em) {
    const { time } = this.#options;
    const axis = { font: `${em}px ${theme().sans}`, stroke: () => theme().muted, ticks: { show: false }, gap: em / 2 };
    const grid = { stroke: () => theme().grid, width: 1 };
    /** @type {(plot: unknown, labels: string[] | null) => number} */
    const widthOfLabels = (_, labels) => em * (1.4 + 0.64 * Math.max(2, ...(labels ?? []).map(({ length }) => length)));
    /** @type {(plot: unknown, ticks: number[]) => string[]} */
    const numbers = (_, ticks) => tickLabels(ticks.map((tick) => tick * this.#unit));
    return {
      ms: 1,
      padding: [em / 2, em * 1.3, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { time, range: () => this.#range.x }, y: { range: () => this.#range.y } },
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [
        { ...axis, size: em * 2.2, space: em * 7.5, grid: { show: false }, values: time ? timeLabels : wholeLabels },
        { ...axis, size: widthOfLabels, space: em * 2.6, grid, values: numbers },
      ],
      hooks: { draw: [(/** @type {any} */ plot) => this.#draw(plot)] },
    };
  }

  /** @param {any} plot */
  #draw(plot) {
    const { ctx: pen, bbox: box } = plot;
    const ratio = uPlot.pxRatio;
    pen.save();
    pen.beginPath();
    pen.rect(box.left, 0, box.width + 4 * ratio, box.top + box.height);
    pen.clip();
    pen.font = `${this.#fontSize * ratio}px ${theme().sans}`;
    pen.lineWidth = (this.#fontSize / 7.5) * ratio;
    pen.lineJoin = 'round';
    const x = (/** @type {number} */ value) => plot.valToPos(value, 'x', true);
    const y = (/** @type {number} */ value) => plot.valToPos(value / this.#unit, 'y', true);
    this.#options.draw(pen, { box, ratio, em: this.#fontSize * ratio, x, y });
    pen.restore();
  }
}

/**
 * @typedef {object} Scale From values to the pixels of a canvas.
 * @property {{ left: number, top: number, width: number, height: number }} box
 * @property {number} ratio Pixels of the canvas for one of the page.
 * @property {number} em
 * @property {(value: number) => number} x
 * @property {(value: number) => number} y
 */

/** @type {(plot: unknown, ticks: number[]) => string[]} */
const wholeLabels = (_, ticks) => ticks.map((tick) => (Number.isInteger(tick) ? String(tick) : ''));

/** @type {(plot: unknown, ticks: number[], axis: number, space: number, step: number) => string[]} */
const timeLabels = (_plot, ticks, _axis, _space, step) => ticks.map((tick, position) => {
  const date = new Date(tick);
  const time = formatClock(tick);
  if (step < 1000) return `${time.slice(3)}.${String(date.getMilliseconds()).padStart(3, '0')}`;
  if (step < 60_000) return time;
  if (time !== '00:00:00') return time.slice(0, 5);
  const newYear = position === 0 || new Date(ticks[position - 1]).getFullYear() !== date.getFullYear();
  return newYear ? formatDate(tick) : date.toLocaleDateString('en', { month: 'short', day: 'numeric' });
});
