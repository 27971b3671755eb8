/** @typedef {Node | string | false | undefined} Child */

/**
 * Makes an element. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined | ((event: any) => unknown)>} [attributes] Functions listen for the event of that name.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : value);
  }
  fill(element, children);
  return element;
}

/**
 * Makes an SVG drawing of lines.
 * @param {string[]} paths
 */
export function drawing(paths) {
  const namespace = 'http://www.w3.org/2000/svg';
  const svg = document.createElementNS(namespace, 'svg');
  svg.setAttribute('aria-hidden', 'true');
  for (const path of paths) svg.appendChild(document.createElementNS(namespace, 'path')).setAttribute('d', path);
  return svg;
}

const ICONS = {
  close: 'M4 4l8 8M12 4l-8 8',
  save: 'M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10',
  list: 'M3 4.5h10M3 8h10M3 11.5h10',
};

/**
 * @param {keyof typeof ICONS} icon
 * @param {string} label
 * @param {() => void} click
 */
export function iconButton(icon, label, click) {
  return h('button', { type: 'button', class: 'icon', 'aria-label': label, title: label, click }, drawing([ICONS[icon]]));
}

/** @param {string} id */
export function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Replaces an element's children. The focus passes to the new child with the same data-key.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute('data-key');
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
  if (focused) /** @type {HTMLElement | null} */ (parent.querySelector(`[data-key="${CSS.escape(focused)}"]`))?.focus({ preventScroll: true });
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Fills an element unless it shows that data already, so that polling disturbs no selection or screen reader.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => Child[]} render
 */
export function show(parent, data, render) {
  const text = JSON.stringify([data]);
  if (shown.get(parent) === text) return;
  shown.set(parent, text);
  fill(parent, render());
}

/**
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
