import { breakable, button, h, setText, show } from '../common/dom.js';
import { formatSample, formatTime } from '../common/format.js';
import { COLORS } from '../common/view.js';

/** @import { Watch } from '../common/view.js' */
/** @import { Line } from '../store/columns.js' */
/** @import { Body } from '../store/picture.js' */

/**
 * Gives each field its colour, and leaves out those that are hidden.
 * @template {{ field: string }} Item
 * @param {Item[]} items
 * @param {Watch} watch
 */
export function shownFields(items, { color, hidden }) {
  return items.map((item, i) => ({ ...item, color: (color + i) % COLORS })).filter(({ field }) => !hidden.includes(field));
}

/** Names a map's fields, each with its level. A click hides one. */
export class Legend {
  element = h('div', { class: 'legend' });
  #onHide;

  /** @param {(hidden: string[]) => void} onHide */
  constructor(onHide) {
    this.#onHide = onHide;
  }

  /**
   * @param {Body} body
   * @param {Watch} watch
   */
  show(body, { color, hidden }) {
    const items = itemsOf(body);
    const fields = items.length === 1 && items[0].field === '' && hidden.length === 0 ? [] : items.map(({ field }) => field);
    show(this.element, [fields, color, hidden], () => fields.map((field, i) => {
      const shown = !hidden.includes(field);
      const toggle = () => this.#onHide(shown ? [...hidden, field] : hidden.filter((other) => other !== field));
      const attributes = { 'data-color': String((color + i) % COLORS), 'data-key': `field ${field}`, 'aria-pressed': String(shown) };
      const entry = button(h('span', {}, ...breakable(field || 'value')), toggle, attributes);
      entry.append(h('b'));
      return entry;
    }));
    this.element.querySelectorAll('b').forEach((level, i) => {
      setText(level, items[i].level);
      level.classList.toggle('absent', body.mode === 'chart' && body.absent.includes(items[i].field));
    });
  }
}

/** @param {Body} body */
function itemsOf(body) {
  if (body.mode === 'chart') return body.lines.map((line) => ({ field: line.field, level: levelOf(line, body.absent.includes(line.field)) }));
  if (body.mode === 'wave') return body.traces.map(({ field }) => ({ field, level: '' }));
  return [];
}

/**
 * @param {Line} line
 * @param {boolean} absent Whether the newest signal lacks the field, so that its level is no longer the present one.
 */
function levelOf({ last, at }, absent) {
  const level = last.at(-1) ?? null;
  if (level === null || !absent) return formatSample(level);
  const time = at.at(-1);
  return `was ${formatSample(level)}${time ? ` at ${formatTime(time)}` : ''}`;
}
