import { button, enable, h, openDialog, setText } from './dom.js';
import { messageOf } from './format.js';
import { SighostError } from '../sdk.js';

/** @import { Child } from './dom.js' */

/** A change that has no answer by then is reported as unanswered. */
export const ACTION_TIMEOUT_MS = 10_000;

/**
 * Asks before a change, and makes it. The dialog closes only once the host has confirmed the change; else it says why not.
 * @param {string} title
 * @param {string} verb
 * @param {Child[]} content
 * @param {() => Promise<unknown>} act
 */
export function askToAct(title, verb, content, act) {
  const outcome = h('p', { class: 'error', role: 'alert' });
  const confirm = h('button', { class: 'primary' }, verb);
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    if (confirm.getAttribute('aria-disabled') === 'true') return;
    enable(confirm, false);
    setText(confirm, 'Waiting for the host');
    setText(outcome, '');
    try {
      await act();
      dialog.close();
    } catch (error) {
      setText(outcome, explainFailure(error));
      // Whoever has closed it meanwhile must not believe that it is done.
      if (!dialog.open) openDialog(title, outcome);
    }
    enable(confirm, true);
    setText(confirm, verb);
  }
  const dialog = openDialog(title, h('form', { submit }, ...content, outcome, h('footer', {}, button('Cancel', () => dialog.close()), confirm)));
  dialog.classList.add('sheet');
  // A field with the focus would bring up a phone's keyboard, which most answers do not need.
  const field = matchMedia('(pointer: coarse)').matches ? undefined : dialog.querySelector('[autofocus]');
  /** @type {HTMLElement} */ (field ?? confirm).focus();
}

/** @param {unknown} error */
function explainFailure(error) {
  const unanswered = error instanceof SighostError && (['unreachable', 'bad_answer'].includes(error.code) || error.status === 502 || error.status === 504);
  return unanswered ? `The host has not confirmed it, so it may not have been done. (${messageOf(error)})` : `It was not done: ${messageOf(error)}`;
}

/**
 * @param {string} label
 * @param {HTMLElement} control It has an id.
 */
export const labelled = (label, control) => h('div', { class: 'field' }, h('label', { for: control.id }, label), control);

/**
 * @param {string} id
 * @param {Record<string, string>} choices Labels by value.
 */
export const choiceOf = (id, choices) => h('select', { id }, ...Object.entries(choices).map(([value, label]) => h('option', { value }, label)));
