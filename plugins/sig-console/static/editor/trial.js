// Tries a form's expressions as they are typed.

import { h, setText } from '../common/dom.js';
import { cut, messageOf } from '../common/format.js';
import { parseExact } from '../common/json.js';

/** @import { Property } from '../shell/host.js' */
/** @import { Subject } from './form.js' */

const DELAY_MS = 300;
const MAX_TEXT = 400;

export class Trials {
  /** @type {HTMLElement[]} The fields for what expressions are tried on. */
  elements;
  #subject;
  /** As JSON, by variable. */
  #samples = {
    input: h('input', { id: 'sample-input', placeholder: 'The latest input', autocomplete: 'off', spellcheck: 'false' }),
    state: h('input', { id: 'sample-state', autocomplete: 'off', spellcheck: 'false' }),
  };

  /**
   * @param {Subject} subject
   * @param {Property[]} properties
   */
  constructor(subject, properties) {
    this.#subject = subject;
    /** @type {(label: string, input: HTMLElement) => HTMLElement} */
    const field = (label, input) => h('div', { class: 'field' }, h('label', { for: input.id }, label, h('span', {}, 'JSON')), input);
    this.elements = [
      ...(properties.some(({ syntax }) => syntax === 'expression') ? [field('Try expressions on', this.#samples.input)] : []),
      ...(properties.some(({ variables }) => variables?.includes('state')) ? [field('With the state', this.#samples.state)] : []),
    ];
  }

  /**
   * Returns the element that shows what a control's expression gives, and what tries it once the typing pauses.
   * @param {HTMLElement & { value: string }} control
   * @param {Property} property
   * @param {boolean} whole An entry of a map may give any type.
   */
  follow(control, { result, variables }, whole) {
    const element = h('p', { class: 'trial', role: 'status' });
    /** @type {ReturnType<typeof setTimeout> | undefined} */
    let timer;
    const attempt = async () => {
      const mine = timer;
      const blank = control.value.trim() === '' || !control.isConnected;
      const { tone, text } = blank ? { tone: '', text: '' } : await this.#ask({ expression: control.value, result: whole ? result : undefined, variables });
      if (mine !== timer) return;
      element.className = `trial ${tone}`;
      setText(element, text);
    };
    function later() {
      clearTimeout(timer);
      timer = setTimeout(attempt, DELAY_MS);
    }
    for (const sample of Object.values(this.#samples)) sample.addEventListener('input', later);
    return { element, later };
  }

  /**
   * Only the check of the whole draft says that an expression is wrong: it alone knows all that surrounds it.
   * @param {object} question
   */
  async #ask(question) {
    const { host, draft, service, instance } = this.#subject;
    try {
      const given = Object.entries(this.#samples).filter(([, { value }]) => value.trim() !== '');
      const samples = Object.fromEntries(given.map(([name, { value }]) => [name, parseExact(value)]));
      const body = JSON.stringify({ ...question, ...samples, service, instance, params: draft.doc.params });
      const answer = await host.call('/expressions/try', { method: 'POST', body });
      if (answer.problem) return { tone: '', text: '' };
      if (answer.input === undefined) return { tone: '', text: 'There is no input yet to try it on.' };
      const outcome = answer.reason ? `Undecidable: ${answer.reason}` : `Gives ${cut(JSON.stringify(answer.value), MAX_TEXT)}`;
      return { tone: answer.reason ? 'warn' : 'done', text: `${outcome}\nfor ${cut(JSON.stringify(answer.input), MAX_TEXT)}` };
    } catch (error) {
      return { tone: '', text: error instanceof SyntaxError ? 'What it is to be tried on is not JSON.' : `It could not be tried: ${messageOf(error)}` };
    }
  }
}
