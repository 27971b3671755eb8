import { formatGap, formatInstant, formatNumber, formatTime } from './format.js';
import { decimate, timeTicks, valueAxis } from './scale.js';

/** @import { Break, Bucket } from './trace.js' */

/** @typedef {{ field: string, buckets: Bucket[], color: number }} Line */
/** @typedef {{ left: number, right: number, top: number, bottom: number, x: (t: number) => number, y: (value: number) => number }} Plot */

const MARGIN = { top: 10, right: 14, bottom: 22, label: 8, leastLeft: 40 };
const TICK_SPACING = { x: 90, y: 28 };
/** Points this many pixels apart get a dot each. */
const DOT_SPACING = 9;
/** A wait this many times as long as the one beside it is a silence. */
const SILENCE = 10;
const GAP_LABEL_WIDTH = 84;

/** @type {Map<string, string>} */
const theme = new Map();
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => theme.clear());

/** @param {string} name One of the style sheet's variables. */
function themed(name) {
  if (!theme.has(name)) theme.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return theme.get(name) ?? '';
}

/** A scrolling chart on a canvas. */
export class Chart {
  #canvas;
  #pen;
  #size = { width: 0, height: 0 };
  #resizes;
  /** @type {number | undefined} */
  #pointer;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.#resizes = new ResizeObserver(([{ contentRect }]) => (this.#size = contentRect));
    this.#resizes.observe(canvas);
    canvas.addEventListener('pointermove', ({ offsetX }) => (this.#pointer = offsetX));
    canvas.addEventListener('pointerleave', () => (this.#pointer = undefined));
  }

  close() {
    this.#resizes.disconnect();
  }

  /**
   * @param {Line[]} lines
   * @param {Break[]} breaks
   * @param {number} from
   * @param {number} to
   */
  draw(lines, breaks, from, to) {
    const { width, height } = this.#size;
    if (width === 0) return;
    const pen = this.#clear();
    const shown = lines.map((line) => ({ ...line, buckets: decimate(line.buckets, from, to, width) })).filter(({ buckets }) => buckets.length);
    let [min, max] = shown.length ? [Infinity, -Infinity] : [0, 1];
    for (const { buckets } of shown) {
      for (const bucket of buckets) [min, max] = [Math.min(min, bucket.min), Math.max(max, bucket.max)];
    }

    const [top, right, bottom] = [MARGIN.top, width - MARGIN.right, height - MARGIN.bottom];
    const ticks = valueAxis(min, max, Math.max(2, Math.round((bottom - top) / TICK_SPACING.y)));
    const left = Math.max(MARGIN.leastLeft, ...ticks.map(({ label }) => Math.ceil(pen.measureText(label).width) + 2 * MARGIN.label));
    const [low, high] = [ticks[0].value, ticks[ticks.length - 1].value];
    /** @type {Plot} */
    const plot = {
      left, right, top, bottom,
      x: (t) => left + ((t - from) / (to - from)) * (right - left),
      y: (value) => bottom - Math.max(0, Math.min(1, (value - low) / (high - low))) * (bottom - top),
    };
    drawAxes(pen, plot, ticks, timeTicks(from, to, (right - left) / TICK_SPACING.x));

    pen.save();
    pen.beginPath();
    pen.rect(left, 0, right - left + 4, bottom + 4);
    pen.clip();
    for (const line of shown) drawLine(pen, plot, line, shown.length === 1);
    drawBreaks(pen, plot, breaks.filter((gap) => gap.to >= from));
    pen.restore();
    if (this.#pointer !== undefined && this.#pointer >= left && shown.length) drawReadout(pen, plot, shown, this.#pointer);
  }

  #clear() {
    const [canvas, pen] = [this.#canvas, this.#pen];
    const [width, height] = [this.#size.width, this.#size.height].map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.#size.width, this.#size.height);
    pen.font = `11px ${themed('sans')}`;
    pen.textBaseline = 'middle';
    pen.lineJoin = 'bevel';
    return pen;
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Plot} plot
 * @param {{ value: number, label: string }[]} values
 * @param {number[]} times
 */
function drawAxes(pen, { left, right, bottom, x, y }, values, times) {
  pen.fillStyle = themed('grid');
  for (const { value } of values) pen.fillRect(left, Math.round(y(value)), right - left, 1);
  pen.fillStyle = themed('line-strong');
  for (const t of times) pen.fillRect(Math.round(x(t)), bottom, 1, 4);
  pen.fillStyle = themed('muted');
  pen.textAlign = 'right';
  for (const { value, label } of values) pen.fillText(label, left - MARGIN.label, Math.round(y(value)));
  pen.textAlign = 'center';
  for (const t of times) if (x(t) < right - 12) pen.fillText(formatTime(t), Math.round(x(t)), bottom + 14);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Plot} plot
 * @param {Line} line
 * @param {boolean} shaded
 */
function drawLine(pen, { left, right, bottom, x, y }, { buckets, color }, shaded) {
  pen.strokeStyle = pen.fillStyle = themed(`series-${color}`);
  const [path, area, dots, holds] = [new Path2D(), new Path2D(), new Path2D(), new Path2D()];
  const distanceTo = (/** @type {number} */ i) => (buckets[i] && buckets[i - 1] ? x(buckets[i].t) - x(buckets[i - 1].t) : Infinity);
  // A slope across a silence would show values that never were. The last one is carried on faintly instead.
  const silence = (/** @type {number} */ i) => distanceTo(i) > Math.max(DOT_SPACING, SILENCE * Math.min(distanceTo(i - 1), distanceTo(i + 1)));
  const joined = (/** @type {number} */ i) => i > 0 && i < buckets.length && !buckets[i].detached && !silence(i);
  const hold = (/** @type {Bucket} */ { t, last }, /** @type {number} */ until) => {
    const since = Math.max(left, x(t));
    holds.rect(since, y(last) - 0.5, Math.max(0, until - since), 1);
  };
  buckets.forEach((bucket, i) => {
    const at = x(bucket.t);
    const [before, after] = [buckets[i - 1], buckets[i + 1]];
    const [begins, ends] = [!joined(i), !joined(i + 1)];
    if (before && begins && !bucket.detached) hold(before, at);
    if (begins) area.moveTo(at, bottom);
    area.lineTo(at, y(bucket.first));
    area.lineTo(at, y(bucket.last));
    if (ends) area.lineTo(at, bottom);
    path[begins ? 'moveTo' : 'lineTo'](at, y(bucket.first));
    // A column's range is a rectangle, which costs far less to paint than a line that doubles back.
    if (bucket.min < bucket.max) {
      pen.fillRect(at - 0.75, y(bucket.max), 1.5, y(bucket.min) - y(bucket.max));
      path.moveTo(at, y(bucket.last));
    }
    const alone = (begins || distanceTo(i) > DOT_SPACING) && (ends || distanceTo(i + 1) > DOT_SPACING);
    if (alone || !after) {
      dots.moveTo(at, y(bucket.last));
      dots.arc(at, y(bucket.last), after ? 1.8 : 2.8, 0, 2 * Math.PI);
    }
  });
  pen.lineWidth = 1.5;
  pen.stroke(path);
  pen.fill(dots);
  pen.globalAlpha = 0.08;
  if (shaded) pen.fill(area);
  hold(buckets[buckets.length - 1], right);
  pen.globalAlpha = 0.35;
  pen.fill(holds);
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Plot} plot
 * @param {Break[]} breaks
 */
function drawBreaks(pen, { left, right, top, bottom, x }, breaks) {
  const bands = new Path2D();
  /** @type {(Break & { at: number })[]} Gaps too close for a label each share one, with their sum. */
  const labels = [];
  let covered = -Infinity;
  for (const gap of breaks) {
    const start = Math.max(left, x(gap.from));
    const end = Math.max(start + 2, Math.min(right, x(gap.to)));
    if (end > covered + 1) {
      bands.rect(start, top, end - start, bottom - top);
      covered = end;
    }
    const at = Math.max(left + GAP_LABEL_WIDTH / 2, Math.min(right - GAP_LABEL_WIDTH / 2, (start + end) / 2));
    const last = labels.at(-1);
    if (!last || at - last.at > GAP_LABEL_WIDTH) labels.push({ ...gap, at });
    else if (gap.count) Object.assign(last, { kind: last.count && last.kind !== gap.kind ? 'lost' : gap.kind, count: last.count + gap.count });
  }
  pen.fillStyle = themed('bad');
  pen.globalAlpha = 0.16;
  pen.fill(bands);
  pen.globalAlpha = 1;
  pen.textAlign = 'center';
  for (const label of labels) {
    const text = formatGap(label);
    const width = pen.measureText(text).width + 10;
    pen.fillStyle = themed('bad');
    pen.beginPath();
    pen.roundRect(label.at - width / 2, top - 8, width, 16, 4);
    pen.fill();
    pen.fillStyle = themed('surface');
    pen.fillText(text, label.at, top);
  }
}

/**
 * Shows the values nearest to the pointer.
 * @param {CanvasRenderingContext2D} pen
 * @param {Plot} plot
 * @param {Line[]} lines
 * @param {number} pointer
 */
function drawReadout(pen, { left, right, top, bottom, x }, lines, pointer) {
  const distance = (/** @type {Bucket} */ { t }) => Math.abs(x(t) - pointer);
  const nearest = lines.map(({ buckets }) => buckets.reduce((best, bucket) => (distance(bucket) < distance(best) ? bucket : best)));
  const values = nearest.map(({ min, max }, i) => {
    const range = min < max ? `${formatNumber(min)} to ${formatNumber(max)}` : formatNumber(min);
    return `${lines[i].field.slice(0, 24)} ${range}`.trim();
  });
  const rows = [formatInstant(nearest[0].t), ...values];
  const at = Math.max(left, Math.round(x(nearest[0].t)));
  const width = Math.max(...rows.map((row) => pen.measureText(row).width)) + 16;
  const start = at + 8 + width > right ? at - 8 - width : at + 8;
  pen.fillStyle = themed('text');
  pen.fillRect(at, top, 1, bottom - top);
  pen.beginPath();
  pen.roundRect(start, top, width, rows.length * 15 + 8, 5);
  pen.fill();
  pen.fillStyle = themed('surface');
  pen.textAlign = 'left';
  rows.forEach((row, i) => pen.fillText(row, start + 8, top + 12 + i * 15));
}
