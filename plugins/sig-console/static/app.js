// Joins the parts: the URL says what to show, the host is asked how things stand, and the page follows both.

import { Board } from './board.js';
import { byID, h, setText, show } from './dom.js';
import { messageOf } from './format.js';
import { showGraph } from './graph.js';
import { Host, needsToken, stateOf } from './host.js';
import { inspect } from './inspector.js';
import { chooseTransport, shortcomings } from './notices.js';
import { showServiceBar, showSidebar } from './overview.js';
import { changeView, readView } from './view.js';

/** @import { Survey } from './host.js' */

const SURVEY_INTERVAL = 1500;

const signIn = /** @type {HTMLDialogElement} */ (byID('sign-in'));
const tokenInput = /** @type {HTMLInputElement} */ (byID('token'));
const spanChoice = /** @type {HTMLSelectElement} */ (byID('span'));
const viaChoice = /** @type {HTMLSelectElement} */ (byID('via'));

const problems = { host: '', action: '', worker: '' };
const host = new Host();
const board = new Board(() => {
  problems.worker = 'The worker that fetches signals has failed. Reload the page.';
  render();
});
/** @type {Survey | undefined} */
let survey;
let surveys = 0;
/** @type {ReturnType<typeof setTimeout> | undefined} */
let nextSurvey;

function render() {
  const view = readView();
  const transport = chooseTransport(survey, view);
  board.span = view.span;
  board.vitals.transport = transport;
  board.setRoute(transport && { url: host.url, token: host.token, transport });
  board.setWatches(view.watches);
  spanChoice.value = String(view.span);
  viaChoice.value = transport ?? view.via;
  viaChoice.hidden = !(stateOf(survey, 'signal_feed') && stateOf(survey, 'long_poll'));
  byID('forget-token').hidden = !host.token;

  const errors = Object.values(problems).filter(Boolean);
  const warnings = survey ? shortcomings(survey, view) : [];
  show(byID('notices'), [errors, warnings], () => [
    ...errors.map((text) => h('p', { class: 'notice bad' }, text)),
    ...warnings.map((text) => h('p', { class: 'notice' }, text)),
  ]);

  const service = survey?.service;
  const admin = survey?.role === 'admin';
  if (survey) showSidebar(survey);
  byID('service').hidden = !service;
  document.title = service ? `${service.name} · sighost` : 'sighost';
  if (!service) return;
  showServiceBar(service, admin, (action) => control(service.name, action));
  showGraph(byID('graph'), service, board.cards, (instance) => inspect(host.manage, service.name, instance, survey?.role === 'admin'));
}

/** Asks the host how things stand, now and from then on. Only the newest survey counts. */
async function refresh() {
  clearTimeout(nextSurvey);
  const number = ++surveys;
  const [outcome] = await Promise.allSettled([host.survey(readView().service)]);
  if (number !== surveys) return;
  board.vitals.reachable = outcome.status === 'fulfilled';
  problems.host = '';
  if (outcome.status === 'fulfilled') {
    survey = outcome.value;
    board.clockOffset = survey.clockOffset;
    signIn.close();
  } else if (needsToken(outcome.reason)) {
    survey = undefined;
    setText(byID('token-error'), host.token ? 'The host does not accept that token.' : '');
    if (!signIn.open) signIn.showModal();
  } else {
    problems.host = `The host is not answering; trying again. (${messageOf(outcome.reason)})`;
  }
  nextSurvey = setTimeout(refresh, SURVEY_INTERVAL);
  render();
}

/**
 * @param {string} service
 * @param {import('./overview.js').Action} action
 */
async function control(service, action) {
  problems.action = '';
  try {
    await host.manage.control(service, action);
  } catch (error) {
    problems.action = `Could not ${action} ${service}: ${messageOf(error)}`;
  }
  await refresh();
}

addEventListener('hashchange', () => {
  problems.action = '';
  render();
  void refresh();
});
spanChoice.addEventListener('change', () => changeView({ span: Number(spanChoice.value) }));
viaChoice.addEventListener('change', () => changeView({ via: viaChoice.value === 'poll' ? 'poll' : 'feed' }));
byID('pause').addEventListener('click', () => {
  const paused = board.togglePause();
  Object.assign(byID('pause'), { textContent: paused ? 'Resume' : 'Pause', className: paused ? 'primary' : '' });
});
byID('add-watch').addEventListener('submit', (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  changeView({ watches: [...readView().watches, form.terminal.value] });
  form.reset();
});
signIn.addEventListener('cancel', (event) => event.preventDefault());
signIn.addEventListener('submit', (event) => {
  event.preventDefault();
  host.setToken(tokenInput.value.trim());
  tokenInput.value = '';
  void refresh();
});
byID('forget-token').addEventListener('click', () => {
  host.setToken(undefined);
  location.reload();
});

render();
void refresh();
