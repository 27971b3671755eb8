// The step between a draft and the running service: it shows the difference, saves, and applies.

import { button, fill, h, openDialog, setText } from '../common/dom.js';
import { messageOf } from '../common/format.js';
import { isMap, setIn, toText } from '../common/json.js';
import { changeView } from '../common/view.js';
import { servicePath } from '../shell/host.js';
import { actionButton, confirmApply, effectsOf, failureIn } from './dialogs.js';
import { differences } from './merge.js';

/** @import { Notices } from '../shell/notices.js' */
/** @import { Doc } from './draft.js' */
/** @import { Editor } from './editor.js' */
/** @import { Conflict, Difference } from './merge.js' */

/**
 * @param {Editor} editor
 * @param {Notices} notices
 */
export function review(editor, notices) {
  const { host, draft, name } = editor;
  const body = h('div', { class: 'review' }, h('p', { class: 'hint' }, 'Checking'));
  const status = h('p', { class: 'error', role: 'alert' });
  const cancel = button('Cancel', () => dialog.close(), { 'data-key': 'cancel' });
  const footer = h('footer', {}, cancel);
  const dialog = openDialog(`Apply ${name}`, body, status, footer);
  const fail = (/** @type {unknown} */ error) => setText(status, messageOf(error));

  async function present() {
    const seen = draft.etag;
    await Promise.all([draft.refresh(), host.refresh()]);
    const { doc, base, etag, conflicts } = draft;
    const { problems, changes } = await editor.check(doc);
    const running = host.service?.state === 'running';
    const changed = differences(base, doc);
    fill(body, [
      etag !== seen && h('p', { class: 'notice' }, 'Someone else has saved this service meanwhile. Their changes are kept, and this is the difference from their version.'),
      conflicts.length > 0 && h('h3', { class: 'warn' }, 'Changed by both of you'),
      ...conflicts.map((conflict) => conflictRow(conflict, () => takeTheirs(conflict))),
      problems.length > 0 && h('h3', { class: 'bad' }, 'To mend first'),
      ...problems.map(({ field, message }) => h('p', { class: 'error' }, field ? `${field.replace(/^capsules\./, '')}: ${message}` : message)),
      h('h3', {}, etag ? 'In the file' : 'In a new file'),
      changed.length > 0 ? h('ul', { class: 'differences' }, ...changed.map(differenceRow)) : h('p', { class: 'hint' }, 'Nothing changes.'),
      ...(running && problems.length === 0 ? effectsOf(changes) : []),
    ]);
    /** @type {[string, 'apply' | 'start' | undefined][]} */
    const choices = running ? [['Apply', 'apply']] : [['Save', undefined], ['Save and start', 'start']];
    const buttons = choices.map(([label, then]) => actionButton(conflicts.length > 0 ? `${label}, with mine` : label, then ? 'primary' : '', status, () => commit(doc, etag, then)));
    const offered = problems.length === 0 ? buttons : [];
    fill(footer, [cancel, ...offered]);
    // A press that was meant for an earlier version must not land on this one.
    (etag === seen && conflicts.length === 0 ? (offered.at(-1) ?? cancel) : cancel).focus();
  }

  async function applyFile() {
    await confirmApply(host, notices, name);
    await present();
  }

  /** @param {Conflict} conflict */
  function takeTheirs({ path, theirs }) {
    draft.change(setIn(draft.doc, path, theirs));
    present().catch(fail);
  }

  /**
   * @param {Doc} doc
   * @param {string | undefined} etag
   * @param {'apply' | 'start' | undefined} then
   */
  async function commit(doc, etag, then) {
    const outcome = await draft.save(doc, etag);
    if (outcome === 'overtaken') {
      await present();
      cancel.focus();
      throw new Error('Nothing was saved: someone else has just saved this service. Their changes are kept. Look at the difference again.');
    }
    if (outcome === 'changed on disk') {
      fill(footer, [cancel, actionButton('Apply the file first…', 'primary', status, applyFile)]);
      cancel.focus();
      throw new Error('Nothing was saved: the file has been changed on disk. Once that is applied, your changes can be added to it.');
    }
    const failure = then ? await host.call(`${servicePath(name)}/${then}`, { method: 'POST' }).then(failureIn, messageOf) : undefined;
    await host.refresh();
    if (failure) {
      await present();
      throw new Error(`It is saved, but the ${then} failed: ${failure}`);
    }
    dialog.close();
    notices.success({ apply: `${name} is saved and applied.`, start: `${name} is saved and has started.`, none: `${name} is saved.` }[then ?? 'none']);
    changeView({ edit: false });
  }

  present().catch(fail);
}

/** @param {string[]} path */
const nameOf = (path) => (path[0] === 'capsules' && path.length > 1 ? path.slice(1) : path).join('.');

/** @param {unknown} value */
function linesOf(value) {
  return isMap(value) ? Object.entries(value).map(([name, field]) => `${name}: ${toText(field)}`).join('\n') : toText(value);
}

/** @param {Difference} difference */
function differenceRow({ path, before, after }) {
  const verb = before === undefined ? 'added' : after === undefined ? 'removed' : 'changed';
  return h('li', {},
    h('p', {}, h('strong', {}, nameOf(path)), h('small', {}, verb)),
    before !== undefined && h('del', {}, linesOf(before)),
    after !== undefined && h('ins', {}, linesOf(after)));
}

/**
 * @param {Conflict} conflict
 * @param {() => void} takeTheirs
 */
function conflictRow({ path, mine, theirs }, takeTheirs) {
  /** @type {(who: string, value: unknown) => HTMLElement} */
  const side = (who, value) => h('p', {}, `${who}: `, value === undefined ? 'removed' : h('code', {}, linesOf(value)));
  return h('div', { class: 'theirs' },
    h('div', {}, h('strong', {}, nameOf(path)), side('Mine', mine), side('Theirs', theirs)),
    button('Take theirs', takeTheirs, { 'aria-label': `Take theirs for ${nameOf(path)}` }));
}
