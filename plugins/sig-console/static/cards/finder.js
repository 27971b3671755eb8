import { button, byID, followArrows, h, setText, show } from '../common/dom.js';
import { formatCount, messageOf, plural } from '../common/format.js';
import { addWatch } from '../common/view.js';

/** @import { Host } from '../shell/host.js' */
/** @import { Store } from './store.js' */

/** @typedef {{ terminal: string, key?: string, type?: string, exact?: true }} Match `exact` if the text names it, and does not only occur in it. */

const TYPING_MS = 150;
/** Enter opens so many cards at most. */
const MAX_AT_ONCE = 12;

/** The box that finds terminals, instances and keys, and watches them. */
export class Finder {
  #host;
  #store;
  #form = byID('add-watch');
  #input = /** @type {HTMLInputElement} */ (byID('watch-name'));
  #list = h('ul');
  #count = h('p', { class: 'hint', role: 'status' });
  #results = h('div', { class: 'findings', hidden: true }, this.#count, this.#list);
  #searching = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {Host} host
   * @param {Store} store
   */
  constructor(host, store) {
    this.#host = host;
    this.#store = store;
    this.#form.append(this.#results);
    followArrows(this.#list, 'button');
    this.#input.addEventListener('input', () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#search(), TYPING_MS);
    });
    this.#form.addEventListener('submit', (event) => {
      event.preventDefault();
      void this.#watchNamed();
    });
    this.#form.addEventListener('keydown', (event) => {
      if (event.key === 'ArrowDown' && event.target === this.#input) this.#list.querySelector('button')?.focus();
      if (event.key !== 'Escape' || this.#results.hidden) return;
      event.preventDefault();
      this.#close();
      this.#input.focus();
    });
    addEventListener('pointerdown', ({ target }) => this.#form.contains(/** @type {Node} */ (target)) || this.#close());
  }

  /** Watches what the text names, or else its only match. Among several the user chooses. */
  async #watchNamed() {
    const matches = await this.#search();
    const exact = matches.filter((match) => match.exact);
    if (exact.length > 0 && exact.length <= MAX_AT_ONCE) this.#watch(exact);
    else if (matches.length === 1) this.#watch(matches);
    else this.#list.querySelector('button')?.focus();
  }

  /** @returns {Promise<Match[]>} */
  async #search() {
    this.#close();
    const text = this.#input.value.trim();
    if (text === '') return [];
    const { signal } = this.#searching;
    try {
      const [answer, onBoards = []] = await Promise.all([
        this.#host.manage.call(`/ui/find?${new URLSearchParams({ text })}`, { signal }),
        this.#store.ask('findKeys', text),
      ]);
      if (signal.aborted) return [];
      /** @type {Match[]} */
      const found = answer.matches;
      const further = onBoards.filter(({ terminal, key }) => !found.some((match) => match.terminal === terminal && match.key === key));
      const matches = [...found, ...further].sort((a, b) => Number(b.exact ?? false) - Number(a.exact ?? false));
      this.#show(matches, answer.total + further.length, text);
      return matches;
    } catch (error) {
      if (!signal.aborted) this.#say(`Nothing could be searched: ${messageOf(error)}`, []);
      return [];
    }
  }

  /**
   * @param {Match[]} matches
   * @param {number} total
   * @param {string} text
   */
  #show(matches, total, text) {
    if (total === 0) return this.#say(`No instance, terminal or key has "${text}" in its name.`, []);
    this.#say(total > matches.length ? `The first ${matches.length} of ${formatCount(total)} found` : `${plural(total, 'result')}`, matches);
  }

  /**
   * @param {string} summary
   * @param {Match[]} matches
   */
  #say(summary, matches) {
    this.#results.hidden = false;
    setText(this.#count, summary);
    show(this.#list, matches, () => matches.map((match, position) => {
      const { terminal, key, type = '' } = match;
      const choice = button(h('span', {}, key ?? terminal), () => this.#watch([match]), { tabindex: position === 0 ? '0' : '-1' });
      choice.append(h('small', {}, key === undefined ? type : `key of ${terminal}`));
      return h('li', {}, choice);
    }));
  }

  /** @param {Match[]} matches */
  #watch(matches) {
    this.#close();
    this.#input.value = '';
    this.#input.focus();
    for (const { terminal, key } of matches) addWatch(terminal, key);
  }

  #close() {
    clearTimeout(this.#timer);
    this.#searching.abort();
    this.#searching = new AbortController();
    this.#results.hidden = true;
  }
}
