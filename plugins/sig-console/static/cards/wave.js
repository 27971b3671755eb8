import { formatCount, formatSample } from '../common/format.js';
import { rangeOf } from '../store/sample.js';
import { shownFields } from './legend.js';
import { Plot, theme } from './plot.js';

/** @import { Watch } from '../common/view.js' */
/** @import { WaveBody } from '../store/picture.js' */
/** @import { Scale } from './plot.js' */

/** The newest list of numbers, each at its position. */
export class Wave {
  #plot;
  /** @type {(WaveBody['traces'][number] & { color: number })[]} */
  #traces = [];
  #lastPosition = 1;
  /** @type {number | undefined} */
  #pointedAt;

  /** @param {string} name */
  constructor(name) {
    this.#plot = new Plot(`Waveform of ${name}`, { time: false, draw: (pen, scale) => this.#draw(pen, scale) });
    const { element } = this.#plot;
    this.element = element;
    element.classList.add('wave');
    const point = (/** @type {PointerEvent} */ event) => this.#point(Math.round(this.#plot.xAt(event.clientX)));
    element.addEventListener('pointerdown', point);
    element.addEventListener('pointermove', point);
    element.addEventListener('pointerleave', ({ pointerType }) => pointerType !== 'touch' && this.#point(undefined));
    element.addEventListener('blur', () => this.#point(undefined));
    element.addEventListener('keydown', ({ key }) => {
      if (key === 'ArrowLeft') this.#point((this.#pointedAt ?? Infinity) - 1);
      if (key === 'ArrowRight') this.#point((this.#pointedAt ?? -1) + 1);
    });
  }

  close() {
    this.#plot.close();
  }

  /**
   * @param {WaveBody} body
   * @param {Watch} watch
   */
  show({ traces }, watch) {
    this.#traces = shownFields(traces, watch);
    this.#lastPosition = Math.max(1, ...this.#traces.map(({ values }) => values.length - 1));
    const { min, max } = rangeOf(this.#traces.map(({ values }) => values));
    this.#plot.redraw([0, this.#lastPosition], min, max);
    if (this.#pointedAt !== undefined) this.#point(this.#pointedAt);
  }

  /** @param {number | undefined} position */
  #point(position) {
    if (position === undefined) {
      this.#pointedAt = undefined;
      this.#plot.hideReadout();
      return;
    }
    const at = Math.max(0, Math.min(this.#lastPosition, position));
    this.#pointedAt = at;
    const rows = this.#traces.map(({ color, field, values }) => ({ color, field, value: formatSample(values[at] ?? null), note: '' }));
    this.#plot.showReadout(at, `Item ${formatCount(at)}`, rows);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Scale} scale
   */
  #draw(pen, { x, y }) {
    for (const { color, values } of this.#traces) {
      const line = new Path2D();
      const dots = new Path2D();
      values.forEach((value, i) => {
        if (value === null) return;
        const height = y(Number(value));
        const joined = (values[i - 1] ?? null) !== null;
        if (joined) line.lineTo(x(i), height);
        else line.moveTo(x(i), height);
        if (joined || (values[i + 1] ?? null) !== null) return;
        dots.moveTo(x(i), height);
        dots.arc(x(i), height, pen.lineWidth * 1.5, 0, 2 * Math.PI);
      });
      pen.strokeStyle = theme().series[color];
      pen.fillStyle = theme().series[color];
      pen.stroke(line);
      pen.fill(dots);
    }
  }
}
