// The step between a draft and the running service: it shows the difference, saves, and applies.

import { button, fill, h, openDialog, setText } from '../common/dom.js';
import { messageOf } from '../common/format.js';
import { isMap, same, toText } from '../common/json.js';
import { changeView, view } from '../common/view.js';
import { servicePath } from '../shell/host.js';
import { actionButton } from './dialogs.js';
import { differences } from './merge.js';
import { findRenames, renameAll } from './renames.js';
import { replaySection } from './replay.js';

/** @import { Notices } from '../shell/notices.js' */
/** @import { Choice, Conflict } from './combine.js' */
/** @import { Doc, Draft } from './draft.js' */
/** @import { Change, Checked, Editor } from './editor.js' */
/** @import { Difference } from './merge.js' */

/** @typedef {Checked & { doc: Doc, etag: string | undefined, running: boolean }} Version What the user is shown, and agrees to. */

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
  /** The stored version that the user knew, if any. */
  const known = editor.opened ? { etag: draft.etag } : undefined;
  let shown = new AbortController();
  dialog.classList.add('wide');
  dialog.addEventListener('close', () => shown.abort());

  /** @returns {Promise<Version>} */
  async function look() {
    await Promise.all([editor.load(), host.refresh()]);
    const { doc, etag } = draft;
    const { problems, changes, warnings = [] } = await editor.check(doc);
    return { doc, etag, problems: [...editor.nameProblems, ...problems], changes, warnings, running: host.service?.state === 'running' };
  }

  /** @param {Version} version */
  function present(version) {
    const { doc, etag, problems, changes, warnings = [], running } = version;
    const { conflicts, notes, orphaned } = draft;
    const valid = problems.length === 0;
    const overtaken = known !== undefined && etag !== known.etag && !orphaned;
    shown.abort();
    shown = new AbortController();
    fill(body, [
      ...(warnings.length > 0 ? [h('h3', { class: 'warn' }, 'Before you apply'), h('ul', { class: 'warnings' }, ...warnings.map((warning) => warningRow(warning, changes)))] : []),
      orphaned && h('p', { class: 'notice' }, 'Someone else has deleted this service meanwhile. Saving brings it back, with your changes.'),
      (overtaken || notes.length > 0) && h('p', { class: 'notice' }, [overtakenText(conflicts), ...notes].join('\n')),
      conflicts.length > 0 && h('h3', { class: 'warn' }, 'Changed by both of you'),
      ...conflicts.map((conflict) => conflictRow(conflict, (choice) => {
        draft.resolve(conflict, choice);
        look().then(present).catch(fail);
      })),
      !valid && h('h3', { class: 'bad' }, 'To mend first'),
      ...problems.map(({ field, message }) => h('p', { class: 'error' }, field ? `${field.replace(/^capsules\./, '')}: ${message}` : message)),
      (draft.dirty || !etag) && h('h3', {}, etag ? 'In the file' : 'In a new file'),
      h('ul', { class: 'differences' }, ...differenceRows(draft)),
      ...(running && valid ? effectsOf(changes) : []),
      valid && etag && hasAlarm(editor) && replaySection(host, name, doc, shown.signal),
    ]);
    /** @type {[string, 'apply' | 'start' | undefined][]} */
    const choices = running ? [['Apply', 'apply']] : [['Save', undefined], ['Save and start', 'start']];
    const buttons = choices.map(([label, then]) => actionButton(conflicts.length > 0 ? `${label}, with mine` : label, then ? 'primary' : '', status, () => commit(version, then)));
    const offered = valid ? buttons : [];
    fill(footer, [cancel, ...offered]);
    body.scrollTop = 0;
    // A press that was meant for an earlier version must not land on this one, nor Enter pass over a warning.
    const plain = !overtaken && !orphaned && conflicts.length === 0 && warnings.length === 0;
    (plain ? (offered.at(-1) ?? cancel) : cancel).focus();
  }

  /**
   * @param {Version} version
   * @param {'apply' | 'start' | undefined} then
   */
  async function commit(version, then) {
    // An apply takes all from disk, so what it would do is asked once more.
    const now = await look();
    const stored = now.etag !== undefined && same(draft.base, version.doc);
    const holds = same(gistOf(now), gistOf(version)) && (stored || now.etag === version.etag);
    const outcome = holds && !stored ? await draft.save(version.doc, version.etag) : undefined;
    if (!holds || outcome === 'overtaken') {
      present(outcome ? await look() : now);
      cancel.focus();
      throw new Error('Nothing was saved: someone else has just changed this service, or what it reads. Look at it again.');
    }
    const failure = then ? await host.call(`${servicePath(name)}/${then}`, { method: 'POST' }).then(failureIn, messageOf) : undefined;
    await host.refresh();
    if (failure) {
      if (known) known.etag = draft.etag;
      present(await look());
      throw new Error(`It is saved, but the ${then} failed: ${failure}`);
    }
    dialog.close();
    notices.success({ apply: `${name} is saved and applied.`, start: `${name} is saved and has started.`, none: `${name} is saved.` }[then ?? 'none']);
    if (view.service === name) changeView({ edit: false });
  }

  look().then(present).catch((error) => {
    fill(body, []);
    fail(error);
  });
}

/**
 * Returns what a user agrees to. The counts of keys and signals in an instance's details move all the time.
 * @param {Version} version
 */
function gistOf({ doc, problems, changes, warnings, running }) {
  const effects = changes.map((change) => (change.kind === 'instance' ? { ...change, detail: change.detail?.replace(SET_ASIDE, '') } : change));
  return { doc, problems, effects, warnings, running };
}

/** The end of a change's detail, where the instance has state. */
const SET_ASIDE = /(?:, and )?(sets aside .*)$/;

/** @param {Editor} editor */
function hasAlarm({ host, document }) {
  return host.service?.instances.some(({ alarm }) => alarm) || document.names.some((name) => document.typeOf(name)?.alarm);
}

/** @param {Conflict[]} conflicts */
function overtakenText(conflicts) {
  const kept = conflicts.length > 0 ? 'Choose where you have both changed the same. Their other changes are kept.' : 'Their changes are kept.';
  return `Someone else has saved this service meanwhile. ${kept}`;
}

/**
 * Says why a service failed, if the answer to a start or an apply says that it did.
 * @param {{ error?: string, changes?: Change[] }} answer
 */
const failureIn = ({ error, changes }) => error ?? changes?.find(({ action }) => action === 'failed')?.detail;

/**
 * @param {{ instance?: string, message: string }} warning
 * @param {Change[]} changes
 */
function warningRow({ instance, message }, changes) {
  const { detail = '' } = changes.find(({ kind, name }) => kind === 'instance' && name === instance) ?? {};
  const setAside = SET_ASIDE.exec(detail)?.[1];
  return h('li', {}, message, setAside && h('small', {}, `The apply ${setAside}.`));
}

/**
 * Lists what an apply does to a running service.
 * @param {Change[]} changes
 */
function effectsOf(changes) {
  return [
    h('h3', {}, 'In the running service'),
    h('ul', { class: 'effects' }, ...changes.map(({ action, kind, name, detail }) => h('li', {}, `${action} ${kind} `, h('strong', {}, name), detail && `: ${detail}`))),
    h('p', { class: 'hint' }, changes.length > 0 ? 'All else runs on untouched, and no signal is lost.' : 'Nothing changes.'),
  ];
}

/** @param {string[]} path */
const nameOf = (path) => (path[0] === 'capsules' && path.length > 1 ? path.slice(1) : path).join('.');

/** @param {unknown} value */
function linesOf(value) {
  return isMap(value) ? Object.entries(value).map(([name, field]) => `${name}: ${toText(field)}`).join('\n') : toText(value);
}

/** @param {Draft} draft */
function differenceRows({ base, doc, types }) {
  const renames = findRenames(base, doc, types);
  return [
    ...Array.from(renames, ([name, newName]) => h('li', {}, h('p', {}, h('strong', {}, newName), h('small', {}, `renamed from ${name}`)))),
    ...differences(renameAll(base, renames, types), doc).map(differenceRow),
  ];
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
 * @param {(choice: Choice) => void} choose
 */
function conflictRow({ subject, mine, theirs, both }, choose) {
  /** @type {(who: string, value: unknown) => HTMLElement} */
  const side = (who, value) => h('p', {}, `${who}: `, value === undefined ? 'removed' : h('code', {}, linesOf(value)));
  /** @type {(label: string, choice: Choice) => HTMLElement} */
  const option = (label, choice) => button(label, () => choose(choice), { 'aria-label': `${label} for ${subject}` });
  return h('div', { class: 'theirs' },
    h('div', {}, h('strong', {}, subject), side('Mine', mine), side('Theirs', theirs)),
    h('div', { class: 'row' }, option('Keep mine', 'mine'), option('Take theirs', 'theirs'), both && option('Keep both', 'both')));
}
