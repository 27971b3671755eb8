import { DEFAULT_TERMINAL, parseTerminal } from './sdk.js';

/**
 * @typedef {object} View What the URL's fragment holds.
 * @property {string} service
 * @property {string[]} watches Keys: SERVICE/INSTANCE[/TERMINAL], with `:in` after an input.
 * @property {number} span The seconds that a chart shows.
 * @property {'feed' | 'poll'} via
 */

export const LONGEST_SPAN = 300;
const SPANS = [10, 30, 60, LONGEST_SPAN];
const DEFAULT_SPAN = 30;
const INPUT_MARK = ':in';

/**
 * @param {{ service: string, instance: string, terminal: string }} place
 * @param {'in' | 'out'} dir
 */
export function keyOf({ service, instance, terminal }, dir) {
  return `${service}/${instance}${terminal === DEFAULT_TERMINAL ? '' : `/${terminal}`}${dir === 'in' ? INPUT_MARK : ''}`;
}

/**
 * @param {string} key
 * @returns {{ path: string, dir: 'in' | 'out' }}
 */
export function splitKey(key) {
  return key.endsWith(INPUT_MARK) ? { path: key.slice(0, -INPUT_MARK.length), dir: 'in' } : { path: key, dir: 'out' };
}

/**
 * Gives each terminal one key. Text that names none is kept, and its card says what is wrong.
 * @param {string} text
 */
function normalKey(text) {
  const { path, dir } = splitKey(text.trim());
  try {
    return keyOf(parseTerminal(path), dir);
  } catch {
    return text.trim();
  }
}

/** @returns {View} */
export function readView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const span = Number(fields.get('span'));
  return {
    service: fields.get('service') ?? '',
    watches: [...new Set((fields.get('watch') ?? '').split(',').map(normalKey).filter(Boolean))],
    span: SPANS.includes(span) ? span : DEFAULT_SPAN,
    via: fields.get('via') === 'poll' ? 'poll' : 'feed',
  };
}

/**
 * Returns the link to the present view with some changes.
 * @param {Partial<View>} changes
 */
export function linkTo(changes) {
  const { service, watches, span, via } = { ...readView(), ...changes };
  const fields = new URLSearchParams();
  if (service) fields.set('service', service);
  if (watches.length) fields.set('watch', watches.join(','));
  if (span !== DEFAULT_SPAN) fields.set('span', String(span));
  if (via !== 'feed') fields.set('via', via);
  return `#${String(fields).replace(/%2F|%2C|%3A/g, decodeURIComponent)}`;
}

/**
 * Changes the view. The page follows when the fragment's event arrives.
 * @param {Partial<View>} changes
 */
export function changeView(changes) {
  location.hash = linkTo(changes);
}

/** @param {string} key */
export function toggleWatch(key) {
  const { watches } = readView();
  changeView({ watches: watches.includes(key) ? watches.filter((other) => other !== key) : [...watches, key] });
}
