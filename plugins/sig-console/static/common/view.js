// The view is all that the user has chosen to look at. The URL's fragment holds it whole.

import { normalTerminal } from './terminals.js';

/** @typedef {'board' | 'chart' | 'wave' | 'list'} Mode */
/** @typedef {'alarms' | 'shelves' | 'journal' | 'report'} Page */

/**
 * @typedef {object} Watch One card.
 * @property {string} terminal
 * @property {string} [key] One series of a keyed terminal.
 * @property {string} [by] The field that holds the key, if that is not `key`.
 * @property {number} color
 * @property {Mode} [mode] Absent while the values decide.
 * @property {string[]} hidden The fields that are not drawn.
 */

/**
 * @typedef {object} View
 * @property {Page | undefined} page A page of the alarms. Undefined while a service or cards are shown.
 * @property {number | undefined} alarm The id of the one alarm that is shown.
 * @property {Record<string, string>} only What the page is narrowed to.
 * @property {string} service
 * @property {string} open The instance whose panel is open.
 * @property {boolean} edit
 * @property {boolean} folded Whether the graph is hidden.
 * @property {Watch[]} watches
 * @property {number} span The seconds that a chart shows.
 * @property {number | undefined} to Where the charts end, in Unix milliseconds. Undefined while they are live.
 * @property {'feed' | 'poll'} via
 * @property {boolean} wall
 * @property {boolean} menu Whether a phone's drawer is open. It is a step of its own, so that Back closes it.
 */

export const COLORS = 8;
const DEFAULT_SPAN = 30;
const MAX_SPAN = 366 * 86_400;
/** @type {Mode[]} */
const MODES = ['board', 'chart', 'wave', 'list'];
/** @type {Page[]} */
const PAGES = ['alarms', 'shelves', 'journal', 'report'];
const NARROWINGS = ['where', 'key', 'severity', 'state', 'days', 'month'];
/** Browsers limit how often the URL may be replaced, and a drag changes the view at every frame. */
const URL_DELAY = 250;

/** @type {View} */
export let view = parseView(location.hash);
let onChange = () => {};
/** @type {ReturnType<typeof setTimeout> | undefined} */
let urlTimer;

/** @param {() => void} listener Called after each change, whether it came from the page or from the URL. */
export function followView(listener) {
  onChange = listener;
  // hashchange comes a task later, and a change in between would undo the link that was followed.
  addEventListener('popstate', () => {
    clearTimeout(urlTimer);
    view = parseView(location.hash);
    onChange();
  });
}

/**
 * Changes the view, as a step that Back undoes. A change that changes nothing adds no step.
 * @param {Partial<View>} changes
 */
export function changeView(changes) {
  const link = linkTo(changes);
  if (link === linkTo({})) return;
  writeURL();
  history.pushState(null, '', link);
  view = parseView(link);
  onChange();
}

/**
 * Changes the view without adding a step.
 * @param {Partial<View>} changes
 * @param {boolean} [inGesture] Whether more changes follow at once.
 */
export function adjustView(changes, inGesture = false) {
  view = parseView(linkTo(changes));
  clearTimeout(urlTimer);
  if (inGesture) urlTimer = setTimeout(writeURL, URL_DELAY);
  else writeURL();
  onChange();
}

function writeURL() {
  clearTimeout(urlTimer);
  history.replaceState(null, '', linkTo({}));
}

/** @param {number} seconds */
export function limitSpan(seconds) {
  return Math.max(1, Math.min(MAX_SPAN, Math.round(seconds)));
}

/**
 * @param {string} fragment
 * @returns {View}
 */
export function parseView(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const items = (fields.get('watch') ?? '').split(',').filter((item) => item.split(';')[0].trim() !== '');
  const watches = new Map(items.map(parseWatch).map((watch) => [idOf(watch), watch]));
  const to = Date.parse(fields.get('to') ?? '');
  const isSet = (/** @type {string} */ name) => fields.has(name) && !['0', 'false'].includes(fields.get(name) ?? '');
  const service = fields.get('service') ?? '';
  const alarm = /^[1-9]\d{0,15}$/.test(fields.get('alarm') ?? '') ? Number(fields.get('alarm')) : undefined;
  const elsewhere = alarm === undefined && (service !== '' || watches.size > 0);
  return {
    page: PAGES.find((page) => page === fields.get('page')) ?? (elsewhere ? undefined : 'alarms'),
    alarm,
    only: Object.fromEntries(NARROWINGS.flatMap((name) => (fields.get(name) ? [[name, String(fields.get(name))]] : []))),
    service,
    open: fields.get('open') ?? '',
    edit: isSet('edit'),
    folded: isSet('folded'),
    watches: [...watches.values()],
    span: limitSpan(Number(fields.get('span')) || DEFAULT_SPAN),
    to: to > 0 ? to : undefined,
    via: fields.get('via') === 'poll' ? 'poll' : 'feed',
    wall: isSet('wall'),
    menu: isSet('menu'),
  };
}

/**
 * Reads `TERMINAL;NAME=VALUE;…`.
 * @param {string} item
 * @param {number} position
 * @returns {Watch}
 */
function parseWatch(item, position) {
  const [terminal, ...rest] = item.split(';');
  const options = new URLSearchParams(rest.join('&'));
  const color = Number.parseInt(options.get('color') ?? '');
  return {
    terminal: normalTerminal(terminal),
    key: options.get('key') ?? undefined,
    by: options.get('by') || undefined,
    color: (color >= 0 ? color : position) % COLORS,
    mode: MODES.find((mode) => mode === options.get('as')),
    hidden: options.getAll('hide'),
  };
}

/**
 * @param {Watch} watch
 * @param {number} position
 */
function formatWatch({ terminal, key, by, color, mode, hidden }, position) {
  const options = new URLSearchParams();
  if (key !== undefined) options.set('key', key);
  if (by) options.set('by', by);
  if (mode) options.set('as', mode);
  if (color !== position % COLORS) options.set('color', String(color));
  for (const field of hidden) options.append('hide', field);
  return options.size ? `${terminal};${String(options).replaceAll('&', ';')}` : terminal;
}

/**
 * Returns the link to the present view with some changes.
 * @param {Partial<View>} changes
 */
export function linkTo(changes) {
  const { page, alarm, only, service, open, edit, folded, watches, span, to, via, wall, menu } = { ...view, ...changes };
  const fields = new URLSearchParams();
  const implied = page === 'alarms' && (alarm !== undefined || (service === '' && watches.length === 0));
  if (page && !implied) fields.set('page', page);
  if (alarm !== undefined) fields.set('alarm', String(alarm));
  for (const [name, value] of Object.entries(only)) if (value) fields.set(name, value);
  if (service) fields.set('service', service);
  if (open) fields.set('open', open);
  if (edit) fields.set('edit', '1');
  if (folded) fields.set('folded', '1');
  if (watches.length) fields.set('watch', watches.map(formatWatch).join(','));
  if (span !== DEFAULT_SPAN) fields.set('span', String(span));
  if (to !== undefined) fields.set('to', new Date(to).toISOString());
  if (via !== 'feed') fields.set('via', via);
  if (wall) fields.set('wall', '1');
  if (menu) fields.set('menu', '1');
  return `#${String(fields).replace(/%2F|%2C|%3A|%3B|%3D/g, decodeURIComponent)}`;
}

/**
 * Returns the link to a view that keeps nothing of the present one but its transport.
 * @param {Partial<View>} choices
 */
export const freshLink = (choices) => linkTo({ ...parseView(''), via: view.via, ...choices });

/**
 * Goes to a service or a page of the alarms, and keeps the cards. From the drawer, that takes the drawer's step.
 * @param {Partial<View>} changes
 */
export function goTo(changes) {
  const step = view.menu ? adjustView : changeView;
  step({ page: undefined, alarm: undefined, only: {}, menu: false, ...changes });
}

/** Whether the cards are on the screen: below a service, on a wall, or below one alarm. */
export const showsCards = () => view.page === undefined || view.alarm !== undefined;

/** @param {Watch} watch */
export const seriesOf = ({ key, by = 'key' }) => (key === undefined ? undefined : { key, by });

/** @param {{ terminal: string, key?: string }} watch */
export function idOf({ terminal, key }) {
  return key === undefined ? terminal : `${terminal} [${key}]`;
}

/**
 * Adds a card in the colour that is used least, unless it is there. A key's card goes after its board.
 * @param {string} terminal
 * @param {string} [key]
 */
export function addWatch(terminal, key) {
  const { watches } = view;
  const uses = Array.from({ length: COLORS }, (_, color) => watches.filter((watch) => watch.color === color).length);
  const added = { terminal: normalTerminal(terminal), key, color: uses.indexOf(Math.min(...uses)), hidden: [] };
  if (watches.some((watch) => idOf(watch) === idOf(added))) return;
  const sibling = watches.findLastIndex((watch) => watch.terminal === added.terminal);
  changeView({ watches: watches.toSpliced(sibling < 0 ? watches.length : sibling + 1, 0, added) });
}

/** @param {string} id */
export function removeWatch(id) {
  changeView({ watches: view.watches.filter((watch) => idOf(watch) !== id) });
}

/**
 * @param {string} id
 * @param {Partial<Watch>} changes
 */
export function adjustWatch(id, changes) {
  adjustView({ watches: view.watches.map((watch) => (idOf(watch) === id ? { ...watch, ...changes } : watch)) });
}
