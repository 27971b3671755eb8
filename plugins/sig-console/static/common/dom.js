/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: any) => unknown)>} Attributes Functions listen for the event of that name. */

const ICONS = {
  chart: 'M2 11.5h3V5h3.5v4H12V3.5h2',
  board: 'M2.5 2.5h4.5v4.5h-4.5zM9 2.5h4.5v4.5H9zM2.5 9h4.5v4.5h-4.5zM9 9h4.5v4.5H9z',
  wave: 'M1.5 8c1.5-7 3.5-7 5 0s3 5 4 0 2.5-3 4 0',
  list: 'M3 4.5h10M3 8h10M3 11.5h10',
  close: 'M4 4l8 8M12 4l-8 8',
  save: 'M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10',
  plus: 'M8 3v10M3 8h10',
  minus: 'M3 8h10',
  fit: 'M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10',
  earlier: 'M10 3.5L5.5 8l4.5 4.5',
  later: 'M6 3.5L10.5 8 6 12.5',
  undo: 'M6 3L2.5 6.5 6 10M2.5 6.5H10a3.25 3.25 0 010 6.5H8',
  redo: 'M10 3l3.5 3.5L10 10M13.5 6.5H6A3.25 3.25 0 006 13h2',
};

/**
 * Makes an element. Strings become text, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  setAttributes(element, attributes);
  element.append(...present(children));
  return element;
}

/**
 * Makes an element of a drawing.
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {...Element} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : value);
  }
}

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * Makes a button. One that is `aria-disabled` does nothing, but keeps the focus, which `disabled` would drop.
 * @param {Child} content
 * @param {() => unknown} press
 * @param {Attributes} [attributes]
 */
export function button(content, press, attributes = {}) {
  const element = h('button', { type: 'button', ...attributes }, content);
  element.addEventListener('click', () => {
    if (element.getAttribute('aria-disabled') !== 'true') press();
  });
  return element;
}

/**
 * @param {keyof typeof ICONS} icon
 * @param {string} label
 * @param {() => unknown} press
 */
export function iconButton(icon, label, press) {
  const drawing = svg('svg', { 'aria-hidden': 'true', viewBox: '0 0 16 16' }, svg('path', { d: ICONS[icon] }));
  return button(drawing, press, { class: 'icon', 'aria-label': label, title: label, 'data-key': label });
}

/**
 * @param {Element} element
 * @param {boolean} enabled
 */
export function enable(element, enabled) {
  element.setAttribute('aria-disabled', String(!enabled));
}

/** @param {string} id */
export function byID(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Element} parent
 * @param {string} key
 */
export function byKey(parent, key) {
  return /** @type {HTMLElement | null} */ (parent.querySelector(`[data-key="${CSS.escape(key)}"]`));
}

/**
 * Replaces an element's children. The focus passes to the new child with the same data-key.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute('data-key');
  parent.replaceChildren(...present(children));
  if (focused) byKey(parent, focused)?.focus({ preventScroll: true });
}

/**
 * Makes these an element's children. Those that are in place already are not touched, so they keep the focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  children.forEach((child, position) => {
    if (parent.children[position] !== child) parent.insertBefore(child, parent.children[position] ?? null);
  });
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

/**
 * Lets a long name wrap after its separators.
 * @param {string} name
 */
export function breakable(name) {
  return name.split(/(?<=[_/.-])/).flatMap((part) => [part, h('wbr')]);
}

/**
 * Shows a dialog, which is removed when it closes.
 * @param {string} title
 * @param {...Child} content
 */
export function openDialog(title, ...content) {
  const dialog = h('dialog', { 'aria-label': title }, ...content);
  dialog.prepend(h('header', {}, h('h2', {}, title), iconButton('close', 'Close', () => dialog.close())));
  dialog.addEventListener('close', () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Waits until a dialog closes, and returns the value that it was closed with.
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>}
 */
export function closing(dialog) {
  return new Promise((resolve) => dialog.addEventListener('close', () => resolve(dialog.returnValue)));
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h('a', { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Follows a pressed pointer until it is released. The moves begin once it has left its place.
 * @param {PointerEvent} press
 * @param {(dx: number, dy: number, event: PointerEvent) => void} onMove
 * @param {(event: PointerEvent) => void} [onDrop] Not called if the pointer never moved.
 */
export function drag(press, onMove, onDrop) {
  const dragging = new AbortController();
  const { signal } = dragging;
  let moved = false;
  /** @param {PointerEvent} event */
  function move(event) {
    if (event.pointerId !== press.pointerId) return;
    const dx = event.clientX - press.clientX;
    const dy = event.clientY - press.clientY;
    moved ||= Math.hypot(dx, dy) > 4;
    if (moved) onMove(dx, dy, event);
  }
  /** @param {PointerEvent} event */
  function release(event) {
    if (event.pointerId !== press.pointerId) return;
    dragging.abort();
    if (!moved) return;
    swallowClick();
    onDrop?.(event);
  }
  addEventListener('pointermove', move, { signal });
  addEventListener('pointerup', release, { signal });
  addEventListener('pointercancel', release, { signal });
}

/** The browser ends a drag with a click, which the user did not mean. */
function swallowClick() {
  const stop = (/** @type {Event} */ click) => click.stopPropagation();
  addEventListener('click', stop, { capture: true, once: true });
  setTimeout(() => removeEventListener('click', stop, { capture: true }));
}

/**
 * Lets the arrow keys move through a list that is one stop for Tab.
 * @param {HTMLElement} list
 * @param {string} selector
 */
export function followArrows(list, selector) {
  list.addEventListener('keydown', (event) => {
    const items = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
    const at = items.indexOf(/** @type {HTMLElement} */ (event.target));
    /** @type {Record<string, number>} */
    const targets = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: items.length - 1 };
    if (!(event.key in targets)) return;
    event.preventDefault();
    items[targets[event.key]]?.focus();
  });
  list.addEventListener('focusin', ({ target }) => {
    for (const item of list.querySelectorAll(selector)) item.setAttribute('tabindex', item === target ? '0' : '-1');
  });
}
