import { choiceOf } from '../common/ask.js';
import { h, show } from '../common/dom.js';
import { compareNames } from '../common/format.js';
import { changeView, view } from '../common/view.js';

/** @import { Host } from '../shell/host.js' */

/** The controls that narrow a page. The view holds their values. */
export class Filters {
  element = h('div', { class: 'filters' });
  #host;
  #where = h('select', { 'aria-label': 'Service' });
  /** @type {Map<string, HTMLInputElement | HTMLSelectElement>} */
  #controls = new Map();

  /**
   * @param {Host} host
   * @param {Record<string, [label: string, choices: Record<string, string>]>} further By name. The first choice is the default, and has no value.
   */
  constructor(host, further) {
    this.#host = host;
    for (const [name, [label, choices]] of Object.entries(further)) this.#controls.set(name, Object.assign(choiceOf('', choices), { ariaLabel: label }));
    this.#controls.set('where', this.#where);
    this.#controls.set('key', h('input', { type: 'search', placeholder: 'One key', 'aria-label': 'Key', autocapitalize: 'off', spellcheck: 'false' }));
    for (const [name, control] of this.#controls) {
      control.addEventListener('change', () => changeView({ only: { ...view.only, [name]: control.value.trim() } }));
      this.element.append(control);
    }
  }

  update() {
    const services = (this.#host.survey?.services ?? []).map(({ name }) => name);
    const places = [...new Set([...services, view.only.where ?? ''])].filter(Boolean);
    show(this.#where, places, () => [h('option', { value: '' }, 'All services'), ...places.sort(compareNames).map((name) => h('option', {}, name))]);
    for (const [name, control] of this.#controls) {
      const typing = control instanceof HTMLInputElement && control === document.activeElement;
      if (!typing) control.value = view.only[name] ?? '';
    }
  }
}
