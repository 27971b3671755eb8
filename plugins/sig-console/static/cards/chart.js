import { addLoss, explainGap, formatClock, formatCount, formatGap, formatInstant, formatLosses, formatSample, formatTime } from '../common/format.js';
import { rangeOf } from '../store/sample.js';
import { followGestures } from './gestures.js';
import { shownFields } from './legend.js';
import { Plot, theme } from './plot.js';

/** @import { Watch } from '../common/view.js' */
/** @import { Grid, Line } from '../store/columns.js' */
/** @import { ChartBody, Span } from '../store/picture.js' */
/** @import { Gap } from '../store/recording.js' */
/** @import { Surroundings } from './card.js' */
/** @import { ReadoutRow, Scale } from './plot.js' */

/** @typedef {Line & { color: number }} ColoredLine */

/** Gaps that are closer than this many ems share one label. */
const LABEL_SPACE = 9;
/** Samples get a dot each while there is at most one in so many columns. */
const COLUMNS_PER_DOT = 12;

/**
 * Numbers over time: a line that steps from sample to sample, a band from min to max, and the gaps.
 * After the newest sample the line is faint.
 */
export class Chart {
  #plot;
  #rise;
  /** @type {ChartBody | undefined} */
  #body;
  /** @type {ColoredLine[]} */
  #lines = [];
  /** @type {number | undefined} Where on the screen the readout is. */
  #pointedAt;

  /**
   * @param {string} name
   * @param {Surroundings} around
   */
  constructor(name, { host, rise }) {
    this.#rise = rise;
    this.#plot = new Plot(`Chart of ${name}`, { time: true, draw: (pen, scale) => this.#draw(pen, scale) });
    this.element = this.#plot.element;
    this.element.classList.add('chart');
    followGestures(this.#plot, host, {
      point: (clientX) => this.#point(clientX),
      step: (direction) => this.#stepToSample(direction),
    });
  }

  close() {
    this.#plot.close();
  }

  /**
   * @param {ChartBody} body
   * @param {Span} span
   * @param {Watch} watch
   */
  show(body, { from, to }, watch) {
    this.#body = body;
    this.#lines = shownFields(body.lines, watch);
    const { min, max } = rangeOf(this.#lines.flatMap((line) => [line.min, line.max]));
    this.#plot.redraw([from, to], min, max);
    if (this.#pointedAt !== undefined) this.#point(this.#pointedAt);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Scale} scale
   */
  #draw(pen, scale) {
    if (!this.#body) return;
    const { grid, gaps, knownFrom } = this.#body;
    drawUnknown(pen, scale, knownFrom);
    for (const line of this.#lines) drawLine(pen, scale, line, grid);
    drawGaps(pen, scale, gaps);
    drawRise(pen, scale, this.#rise());
  }

  /** @param {number | undefined} clientX */
  #point(clientX) {
    this.#pointedAt = clientX;
    if (clientX === undefined || !this.#body) return this.#plot.hideReadout();
    const { grid, gaps } = this.#body;
    const column = this.#nearSample(this.#columnAt(clientX));
    const from = grid.from + column * grid.step;
    const rows = this.#lines.flatMap((line) => readoutRow(line, column));
    const near = gaps.filter((gap) => gap.from <= from + 3 * grid.step && gap.to >= from - 2 * grid.step);
    this.#plot.showReadout(from + grid.step / 2, formatTime(from), rows, [...new Set(near.map(explainGap))].slice(0, 4));
  }

  /** @param {number} clientX */
  #columnAt(clientX) {
    const { from, step, count } = /** @type {ChartBody} */ (this.#body).grid;
    return Math.max(0, Math.min(count - 1, Math.floor((this.#plot.xAt(clientX) - from) / step)));
  }

  /** @param {number} column */
  #hasSample(column) {
    return this.#lines.some(({ count }) => count[column] > 0);
  }

  /**
   * Nobody can point at one pixel, so a sample close by counts as meant.
   * @param {number} column
   */
  #nearSample(column) {
    return [0, -1, 1, -2, 2, -3, 3].map((offset) => column + offset).find((near) => this.#hasSample(near)) ?? column;
  }

  /** @param {number} direction -1 or 1. */
  #stepToSample(direction) {
    if (!this.#body) return;
    const { from, step, count } = this.#body.grid;
    const sampled = Array.from({ length: count }, (_, column) => column).filter((column) => this.#hasSample(column));
    const current = this.#pointedAt === undefined ? count : this.#nearSample(this.#columnAt(this.#pointedAt));
    const next = direction < 0 ? sampled.findLast((column) => column < current) : sampled.find((column) => column > current);
    this.#point(this.#plot.clientXOf(from + ((next ?? Math.min(current, count - 1)) + 0.5) * step));
  }
}

/**
 * @param {ColoredLine} line
 * @param {number} column
 * @returns {ReadoutRow[]}
 */
function readoutRow({ field, color, count, min, max, mean, last, at }, column) {
  if (count[column] > 1 && min[column] !== max[column]) {
    const note = `mean ${formatSample(mean[column])} of ${formatCount(count[column])}`;
    return [{ color, field, value: `${formatSample(min[column])} to ${formatSample(max[column])}`, note }];
  }
  const level = last[column] ?? (count[column] > 0 ? min[column] : null);
  const time = at[column];
  return level === null ? [] : [{ color, field, value: formatSample(level), note: time === null ? '' : formatInstant(time) }];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {ColoredLine} line
 * @param {Grid} grid
 */
function drawLine(pen, { x, y, ratio }, { color, count, min, max, mean, last }, grid) {
  const left = x(grid.from);
  const width = x(grid.from + grid.step) - left;
  const sparse = count.filter(Boolean).length * COLUMNS_PER_DOT <= grid.count;
  const lastSampled = count.findLastIndex(Boolean);
  const path = new Path2D();
  const carried = new Path2D();
  const band = new Path2D();
  const dots = new Path2D();
  let joined = false;
  for (let column = 0; column < grid.count; column++) {
    const level = mean[column];
    if (level === null) {
      joined = false;
      continue;
    }
    const middle = left + (column + 0.5) * width;
    const height = y(level);
    // One column more, since the level after a column's samples may differ from their mean.
    if (lastSampled < 0 || column > lastSampled + 1) {
      carried.moveTo(middle - width, height);
      carried.lineTo(middle, height);
      continue;
    }
    if (joined) path.lineTo(middle, height);
    else path.moveTo(middle - width / 2, height);
    joined = true;
    if (count[column] === 0) continue;

    const top = y(Number(max[column] ?? level));
    const bottom = y(Number(min[column] ?? level));
    if (bottom > top) band.rect(middle - width / 2, top, Math.max(width, 1.5 * ratio), bottom - top);
    if (sparse || last[column] === null || column === lastSampled) {
      dots.moveTo(middle, height);
      dots.arc(middle, height, pen.lineWidth * 1.5, 0, 2 * Math.PI);
    }
  }
  pen.strokeStyle = theme().series[color];
  pen.fillStyle = theme().series[color];
  pen.globalAlpha = 0.4;
  pen.fill(band);
  pen.stroke(carried);
  pen.globalAlpha = 1;
  pen.stroke(path);
  pen.fill(dots);
}

/**
 * Shades the time of which nothing is known, so that it does not read as silence.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {number} knownFrom
 */
function drawUnknown(pen, { box, x, em }, knownFrom) {
  const width = Math.min(x(knownFrom) - box.left, box.width);
  if (!(width > 0)) return;
  pen.fillStyle = theme().muted;
  pen.globalAlpha = 0.06;
  pen.fillRect(box.left, box.top, width, box.height);
  pen.globalAlpha = 1;
  if (width < LABEL_SPACE * em) return;
  pen.textAlign = 'center';
  pen.textBaseline = 'middle';
  pen.fillText('not loaded', box.left + width / 2, box.top + box.height / 2);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {number | undefined} time
 */
function drawRise(pen, { box, x, em, ratio }, time) {
  if (time === undefined || x(time) < box.left || x(time) > box.left + box.width) return;
  const onTheLeft = x(time) > box.left + box.width / 2;
  pen.fillStyle = theme().bad;
  pen.fillRect(x(time), box.top, ratio, box.height);
  pen.textAlign = onTheLeft ? 'right' : 'left';
  pen.textBaseline = 'top';
  pen.fillText(`rose ${formatClock(time)}`, x(time) + (onTheLeft ? -em : em) / 2, box.top + 1.5 * em);
}

/** @param {Gap} gap */
const isLoss = ({ kind }) => kind !== 'unwatched' && kind !== 'unrecorded';

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {Gap[]} gaps
 */
function drawGaps(pen, { box, x, em, ratio }, gaps) {
  /** @type {{ left: number, right: number, gaps: Gap[] }[]} */
  const groups = [];
  const bands = { loss: new Path2D(), other: new Path2D() };
  for (const gap of gaps) {
    const left = Math.max(box.left, x(gap.from));
    const right = Math.max(left + 2 * ratio, Math.min(box.left + box.width, x(gap.to)));
    bands[isLoss(gap) ? 'loss' : 'other'].rect(left, box.top, right - left, box.height);
    const group = groups.at(-1);
    if (group && left - group.right < LABEL_SPACE * em) {
      group.right = Math.max(group.right, right);
      group.gaps.push(gap);
    } else {
      groups.push({ left, right, gaps: [gap] });
    }
  }
  pen.globalAlpha = 0.18;
  pen.fillStyle = theme().muted;
  pen.fill(bands.other);
  pen.fillStyle = theme().bad;
  pen.fill(bands.loss);
  pen.globalAlpha = 1;

  pen.textAlign = 'center';
  pen.textBaseline = 'top';
  pen.strokeStyle = theme().surface;
  pen.lineWidth = em / 4;
  for (const group of groups) {
    const text = labelOf(group.gaps);
    const half = pen.measureText(text).width / 2;
    const middle = Math.max(box.left + half, Math.min(box.left + box.width - half, (group.left + group.right) / 2));
    pen.fillStyle = group.gaps.some(isLoss) ? theme().bad : theme().muted;
    pen.strokeText(text, middle, box.top + em / 4);
    pen.fillText(text, middle, box.top + em / 4);
  }
}

/**
 * Names gaps that lie close together.
 * @param {Gap[]} gaps
 */
function labelOf(gaps) {
  const losses = { count: 0, unknown: 0 };
  for (const gap of gaps) addLoss(losses, gap);
  const [first] = gaps;
  const alike = gaps.every(({ kind, exact }) => kind === first.kind && exact === first.exact);
  return alike ? formatGap({ ...first, count: losses.count }) : formatLosses(losses);
}
