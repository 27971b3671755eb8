// Moving through time. All charts share one span, which is part of the view.

import { drag } from '../common/dom.js';
import { adjustView, limitSpan, view } from '../common/view.js';

/** @import { Host } from '../shell/host.js' */
/** @import { Plot } from './plot.js' */

/** A pointer within this share of a live chart's end means the present. */
const NEAR_NOW = 0.05;

/**
 * Shows another time. A view that reaches the present follows it from then on.
 * @param {Host} host
 * @param {number} to
 * @param {number} span
 */
function showTime(host, to, span) {
  adjustView({ span, to: to >= host.now() ? undefined : Math.max(span * 1000, Math.round(to)) }, true);
}

/**
 * @param {Host} host
 * @param {number} spans How far, as a share of what is shown. Less than 0 goes back.
 */
export function pan(host, spans) {
  showTime(host, (view.to ?? host.now()) + spans * view.span * 1000, view.span);
}

/**
 * Keeps a time in its place. A live view stays live unless it is zoomed at an earlier time.
 * @param {Host} host
 * @param {number} factor More than 1 shows more time.
 * @param {number} [anchor] The default is the present, or the middle of a view that is held.
 */
export function zoom(host, factor, anchor) {
  // A span is whole seconds, and must change however small the factor is.
  const rounded = factor > 1 ? Math.ceil(view.span * factor) : Math.floor(view.span * factor);
  const span = limitSpan(rounded);
  const to = view.to ?? host.now();
  const atPresent = view.to === undefined && (anchor ?? to) >= to - view.span * 1000 * NEAR_NOW;
  if (atPresent) return showTime(host, Infinity, span);
  const fixed = anchor ?? to - view.span * 500;
  showTime(host, fixed + ((to - fixed) * span) / view.span, span);
}

/**
 * Lets a chart be dragged, pinched, zoomed and read, by pointer and by keyboard.
 * @param {Plot} plot
 * @param {Host} host
 * @param {{ point(clientX: number | undefined): void, step(direction: number): void }} readout
 */
export function followGestures(plot, host, readout) {
  const { element } = plot;
  /** @type {Map<number, number>} Where each pressed pointer is. */
  const pressed = new Map();
  const spread = () => Math.max(...pressed.values()) - Math.min(...pressed.values());
  const middle = () => Math.min(...pressed.values()) + spread() / 2;
  let pinch = { spread: 0, span: 0, anchor: 0 };

  element.addEventListener('pointerdown', (press) => {
    if (press.button !== 0) return;
    element.setPointerCapture(press.pointerId);
    pressed.set(press.pointerId, press.clientX);
    pinch = { spread: spread(), span: view.span, anchor: plot.xAt(middle()) };
    readout.point(press.clientX);
    if (view.wall || pressed.size > 1) return;
    const to = view.to ?? host.now();
    const perPixel = plot.xAt(1) - plot.xAt(0);
    drag(press, (dx) => {
      readout.point(undefined);
      if (pinch.spread === 0) showTime(host, to - dx * perPixel, view.span);
    });
  });
  element.addEventListener('pointermove', (event) => {
    if (!pressed.has(event.pointerId)) return readout.point(event.clientX);
    pressed.set(event.pointerId, event.clientX);
    if (pressed.size < 2 || view.wall) return;
    const span = limitSpan((pinch.span * Math.max(10, pinch.spread)) / Math.max(10, spread()));
    if (span !== view.span) zoom(host, span / view.span, pinch.anchor);
  });
  element.addEventListener('lostpointercapture', ({ pointerId }) => pressed.delete(pointerId));
  // A finger's readout stays until something else is touched.
  element.addEventListener('pointerleave', ({ pointerType }) => pointerType !== 'touch' && readout.point(undefined));
  element.addEventListener('pointercancel', () => readout.point(undefined));
  element.addEventListener('blur', () => readout.point(undefined));
  element.addEventListener('dblclick', () => adjustView({ to: undefined }));

  element.addEventListener('wheel', (event) => {
    // Otherwise the wheel scrolls the page. A touchpad's pinch comes as a wheel with Ctrl.
    if (view.wall || event.deltaY === 0 || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    zoom(host, Math.exp(Math.max(-100, Math.min(100, event.deltaY)) / 250), plot.xAt(event.clientX));
  }, { passive: false });

  element.addEventListener('keydown', (event) => {
    const sideways = (/** @type {number} */ direction) => (event.shiftKey ? pan(host, direction / 4) : readout.step(direction));
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => sideways(-1),
      ArrowRight: () => sideways(1),
      '+': () => zoom(host, 0.5),
      '-': () => zoom(host, 2),
      End: () => adjustView({ to: undefined }),
    };
    if (!(event.key in actions) || view.wall || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}
