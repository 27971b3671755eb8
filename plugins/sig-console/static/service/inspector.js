import { breakable, button, byID, fill, h, iconButton, setText, show } from '../common/dom.js';
import { cut, formatCount, formatTime, messageOf, plural } from '../common/format.js';
import { toText } from '../common/json.js';
import { labelOf } from '../common/terminals.js';
import { changeView, freshLink, view } from '../common/view.js';
import { instancePanel } from '../editor/instance.js';
import { instancePath } from '../shell/host.js';
import { askToReset } from './reset.js';
import { describeBacklog, isFailing, wrongWith } from './troubles.js';

/** @import { AlarmList } from '../alarms/list.js' */
/** @import { Editor } from '../editor/editor.js' */
/** @import { Host, Instance } from '../shell/host.js' */
/** @import { Notices } from '../shell/notices.js' */
/** @import { Drawing } from './graph.js' */

/** @typedef {{ element: HTMLElement, update(instance: Instance): void }} Section A part of the panel. It is updated after each survey and edit. */

const MAX_STATE_TEXT = 20_000;

/** The panel of the instance that the view has open. It follows that instance, and says so when it is gone. */
export class Inspector {
  #element = byID('inspector');
  #host;
  #list;
  #notices;
  #focusInGraph;
  /** @type {Section[]} */
  #sections = [];
  #subject = '';
  #name = '';

  /**
   * @param {Host} host
   * @param {AlarmList} list
   * @param {Notices} notices
   * @param {(instance: string) => void} focusInGraph
   */
  constructor(host, list, notices, focusInGraph) {
    this.#list = list;
    this.#notices = notices;
    this.#host = host;
    this.#focusInGraph = focusInGraph;
  }

  /**
   * @param {Drawing} drawing
   * @param {Editor | undefined} editor
   * @param {boolean} ready Whether the drawing is that of the view's service.
   */
  update({ instances }, editor, ready) {
    const name = ready && !view.wall && !view.page ? view.open : '';
    const instance = instances.find((each) => each.name === name);
    const subject = JSON.stringify([view.service, name, Boolean(editor), instance?.type, !editor && instance?.inputs]);
    if (editor?.renaming) {
      this.#name = name;
      fill(byID('inspector-title'), breakable(name));
    } else if (subject !== this.#subject) {
      this.#rebuild(name, instance, editor);
    }
    this.#subject = subject;
    if (instance) for (const section of this.#sections) section.update(instance);
  }

  /**
   * @param {string} name
   * @param {Instance | undefined} instance
   * @param {Editor | undefined} editor
   */
  #rebuild(name, instance, editor) {
    const element = this.#element;
    const previous = this.#name;
    const hadFocus = element.contains(document.activeElement);
    this.#name = name;
    this.#sections = instance ? this.#sectionsOf(instance, editor) : [];
    element.hidden = name === '';
    if (name === '') {
      element.replaceChildren();
      if (hadFocus) this.#focusInGraph(previous);
      return;
    }
    const title = h('h2', { id: 'inspector-title', tabindex: '-1' }, ...breakable(name));
    element.replaceChildren(
      h('header', {},
        h('div', {}, title, h('p', { class: 'hint' }, instance ? `${instance.type} in ${view.service}` : `${view.service} has no instance of this name any more.`)),
        iconButton('close', 'Close', () => changeView({ open: '' }))),
      ...this.#sections.map((section) => section.element));
    if (name !== previous || hadFocus) title.focus({ preventScroll: true });
  }

  /**
   * @param {Instance} instance
   * @param {Editor | undefined} editor
   * @returns {Section[]}
   */
  #sectionsOf(instance, editor) {
    const host = this.#host;
    if (editor) return [instancePanel(editor, instance.name)];
    const standing = [condition(this.#list), failures(host)];
    if (!host.admin) return [...standing, fixed(h('p', { class: 'hint' }, 'Seeing properties and state, and sending values, needs the role admin.'))];
    const path = instancePath(view.service, instance.name);
    const senders = instance.inputs.map((input) => sendForm(host, `${view.service}/${instance.name}`, input));
    return [
      ...standing,
      ...(senders.length > 0 ? [fixed(h('h3', {}, 'Send a value'), ...senders)] : []),
      properties(host, path),
      keptState(host, this.#notices, view.service, instance.name),
    ];
  }
}

/**
 * @param {...HTMLElement} content
 * @returns {Section}
 */
const fixed = (...content) => ({ element: h('section', {}, ...content), update() {} });

/**
 * An instance's alarms, the host's problems with it, and a sink's backlog.
 * @param {AlarmList} list
 * @returns {Section}
 */
function condition(list) {
  const element = h('section', { class: 'condition' });
  return {
    element,
    update(instance) {
      const { raised, problems } = wrongWith(list, view.service, instance.name);
      const alarms = list.known ? `${raised ? formatCount(raised) : 'None'} in alarm` : 'Its alarms are not known';
      const href = freshLink({ only: { where: `${view.service}/${instance.name}` } });
      const backlog = describeBacklog(instance);
      element.hidden = !instance.alarm && !backlog && problems.length === 0;
      show(element, [alarms, problems, backlog], () => [
        instance.alarm && h('h3', { class: raised > 0 && 'bad' }, alarms),
        instance.alarm && h('p', {}, h('a', { href }, 'Show them on the alarm list')),
        ...problems.map(({ reason }) => h('p', { class: 'bad' }, `Problem: ${reason}`)),
        backlog && h('p', { class: 'warn' }, `Backlog: ${backlog}`),
      ]);
    },
  };
}

/**
 * @param {Host} host
 * @returns {Section}
 */
function failures(host) {
  const element = h('section', { class: 'failures' });
  return {
    element,
    update({ failed, last_failure: last, description }) {
      const failing = isFailing(last?.t, host.now());
      show(element, [failed, last, description, failing], () => [
        description && h('p', {}, description),
        failed ? h('h3', { class: failing && 'bad' }, `${plural(failed, 'signal')} could not be used`) : h('p', { class: 'hint' }, 'No signal has failed here.'),
        last && h('p', {}, h('code', {}, last.reason)),
        last && h('p', { class: 'hint' }, `The last was at ${formatTime(last.t)}.`),
      ]);
    },
  };
}

/**
 * Returns a function that loads something, at most once for each survey and one at a time.
 * @param {Host} host
 * @param {() => Promise<void>} load
 */
function oncePerSurvey(host, load) {
  /** @type {unknown} */
  let surveyed;
  let loading = false;
  return () => {
    if (loading || host.service === surveyed) return;
    surveyed = host.service;
    loading = true;
    void load().finally(() => (loading = false));
  };
}

/**
 * The properties that the instance runs with.
 * @param {Host} host
 * @param {string} path
 * @returns {Section}
 */
function properties(host, path) {
  const list = h('dl', { class: 'properties' });
  const edit = button('Edit properties', () => changeView({ edit: true, folded: false }));
  async function load() {
    const answer = await host.call(path).catch((error) => ({ problem: messageOf(error) }));
    const rows = Object.entries(answer.properties ?? {});
    show(list, answer, () => [
      answer.problem && h('p', { class: 'error' }, answer.problem),
      ...rows.flatMap(([name, value]) => [h('dt', {}, name), h('dd', {}, toText(value))]),
    ]);
  }
  return { element: h('section', {}, h('h3', {}, 'Properties'), list, edit), update: oncePerSurvey(host, load) };
}

/**
 * What the instance remembers. It is read on request, since that takes the service's time.
 * @param {Host} host
 * @param {Notices} notices
 * @param {string} service
 * @param {string} instance
 * @returns {Section}
 */
function keptState(host, notices, service, instance) {
  const path = instancePath(service, instance);
  const key = h('input', { 'aria-label': 'Key', placeholder: 'One key, or all', autocomplete: 'off', spellcheck: 'false' });
  const result = h('div', { class: 'kept', role: 'status' });
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const query = key.value ? `?${new URLSearchParams({ key: key.value })}` : '';
    try {
      const { state, keys, parts, key_count: count, truncated } = await host.call(`${path}/state${query}`);
      const kept = keys || parts ? { ...(state !== undefined && { state }), ...parts, ...keys } : state;
      const text = JSON.stringify(kept, null, 2) ?? '';
      const partial = truncated || text.length > MAX_STATE_TEXT;
      const remarks = [`As of ${formatTime(host.now())}.`, count && `It has ${plural(count, 'key')}.`, partial && 'Only a part is shown; ask for one key.'];
      fill(result, [h('pre', { tabindex: '0' }, cut(text, MAX_STATE_TEXT) || 'It keeps nothing.'), h('p', { class: 'hint' }, remarks.filter(Boolean).join(' '))]);
    } catch (error) {
      fill(result, [h('p', { class: 'error' }, messageOf(error))]);
    }
  }
  const reset = button('Reset…', () => askToReset(host, notices, { service, instance, key: key.value || undefined }));
  return fixed(h('h3', {}, 'Kept state'), h('form', { class: 'field', submit }, h('div', { class: 'row' }, key, h('button', {}, 'Show state'), reset)), result);
}

/**
 * @param {Host} host
 * @param {string} path SERVICE/INSTANCE
 * @param {string} input
 */
function sendForm(host, path, input) {
  const id = `send-${input}`;
  const text = h('input', { id, placeholder: '42, "text" or {"on": true}', 'aria-describedby': `${id}-result`, autocomplete: 'off', spellcheck: 'false', required: true });
  const result = h('p', { id: `${id}-result`, role: 'status' });
  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const json = text.value;
    const refusal = await host.manage.sendJSON(`${path}/${input}`, json).then(() => '', messageOf);
    result.className = refusal ? 'error' : 'done';
    setText(result, refusal || `Sent ${json}`);
  }
  const click = (/** @type {MouseEvent} */ event) => event.detail > 1 && event.preventDefault();
  return h('form', { class: 'field', submit },
    h('label', { for: id }, labelOf(input, 'in'), h('span', {}, 'JSON')),
    h('div', { class: 'row' }, text, h('button', { click }, 'Send')),
    result);
}
