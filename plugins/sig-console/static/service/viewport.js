import { drag, h } from '../common/dom.js';

/** A graph opens whole if its text can still be read then. */
const ZOOM = { min: 0.02, readable: 0.7, max: 2 };

/** A window on a drawing, which scrolls as any element does and can be zoomed. */
export class Viewport {
  stage = h('div', { class: 'stage' });
  #sizer = h('div', { class: 'sizer' }, this.stage);
  element = h('div', { class: 'viewport', tabindex: '-1' }, this.#sizer);
  scale = 1;
  #size = { width: 0, height: 0 };
  /** Whether the user has chosen the scale. Until then it follows the drawing and the window. */
  #chosen = false;

  constructor() {
    const { element } = this;
    element.addEventListener('wheel', (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 400), event);
    }, { passive: false });
    element.addEventListener('pointerdown', (press) => {
      const onBackground = press.target === this.stage || press.target === this.#sizer;
      if (!onBackground || press.pointerType !== 'mouse') return;
      const { scrollLeft, scrollTop } = element;
      drag(press, (dx, dy) => element.scrollTo(scrollLeft - dx, scrollTop - dy));
    });
    new ResizeObserver(() => requestAnimationFrame(() => this.#adapt())).observe(element);
  }

  /**
   * @param {{ width: number, height: number }} size
   * @param {boolean} fresh Whether it is another drawing.
   */
  setSize(size, fresh) {
    this.#size = size;
    Object.assign(this.stage.style, { width: `${size.width}px`, height: `${size.height}px` });
    this.element.style.setProperty('--drawing-height', `${size.height}px`);
    if (fresh) this.#chosen = false;
    this.#adapt();
    if (fresh) this.element.scrollTo(0, 0);
  }

  /** Keeps the scale from now on, so that nothing moves under the user's hand. */
  hold() {
    this.#chosen = true;
  }

  fit() {
    this.#chosen = true;
    this.#setScale(this.#fittingScale());
  }

  /**
   * @param {number} factor
   * @param {{ clientX: number, clientY: number }} [anchor] What stays in place. The default is the middle.
   */
  zoom(factor, anchor) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const fixed = anchor ?? { clientX: left + width / 2, clientY: top + height / 2 };
    const before = this.pointOf(fixed);
    this.#chosen = true;
    this.#setScale(this.scale * factor);
    const after = this.pointOf(fixed);
    this.element.scrollBy((before.x - after.x) * this.scale, (before.y - after.y) * this.scale);
  }

  /**
   * Brings an element of the drawing to the middle, large enough to read.
   * @param {Element} element
   */
  reveal(element) {
    if (this.scale < ZOOM.readable) this.zoom(1 / this.scale);
    const target = element.getBoundingClientRect();
    const window = this.element.getBoundingClientRect();
    this.element.scrollBy(target.left + (target.width - window.width) / 2 - window.left, target.top + (target.height - window.height) / 2 - window.top);
  }

  /**
   * Returns the point of the drawing that lies under a pointer.
   * @param {{ clientX: number, clientY: number }} pointer
   */
  pointOf({ clientX, clientY }) {
    const { left, top } = this.stage.getBoundingClientRect();
    return { x: (clientX - left) / this.scale, y: (clientY - top) / this.scale };
  }

  #adapt() {
    this.#setScale(this.#chosen ? this.scale : Math.max(ZOOM.readable, this.#fittingScale()));
  }

  #fittingScale() {
    const { offsetWidth, offsetHeight } = this.element;
    return Math.min(1, offsetWidth / this.#size.width, offsetHeight / this.#size.height) || 1;
  }

  /** @param {number} scale */
  #setScale(scale) {
    this.scale = Math.max(ZOOM.min, Math.min(ZOOM.max, scale));
    this.stage.style.scale = String(this.scale);
    Object.assign(this.#sizer.style, { width: `${Math.floor(this.#size.width * this.scale)}px`, height: `${Math.floor(this.#size.height * this.scale)}px` });
  }
}
