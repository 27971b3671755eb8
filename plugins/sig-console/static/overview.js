import { byID, h, setText, show } from './dom.js';
import { formatCount } from './format.js';
import { linkTo } from './view.js';

/** @import { Survey } from './host.js' */
/** @import { Service } from './js/src/manage.js' */

/** @typedef {'start' | 'stop' | 'restart'} Action */

/**
 * Lists the services and the modules.
 * @param {Survey} survey
 */
export function showSidebar({ role, services = [], service, modules }) {
  byID('role').hidden = role === 'admin';
  show(byID('services'), [services, service?.name, linkTo({})], () =>
    services.map(({ name, state, dirty }) =>
      h('li', {},
        h('a', { href: linkTo({ service: name }), 'data-key': name, 'aria-current': name === service?.name && 'page' },
          h('span', { class: 'state', 'data-state': state }, name),
          h('small', {}, dirty ? `${state}, edited` : state)))));
  show(byID('modules'), modules, () => modules.map(moduleItem));
}

/** @param {Survey['modules'][number]} module */
function moduleItem({ name, state, version, pid, restarts, status, last_error: lastError }) {
  const restarted = restarts ? `${formatCount(restarts)} restart${restarts > 1 ? 's' : ''}` : '';
  const line = [h('span', { class: 'state', 'data-state': state }, name), h('small', {}, (state === 'running' && restarted) || state)];
  if (version === undefined) return h('li', {}, h('div', {}, ...line));
  return h('li', {},
    h('details', {},
      h('summary', { 'data-key': name }, ...line),
      h('p', {}, [version && `version ${version}`, pid && `process ${pid}`, status].filter(Boolean).join(', ')),
      lastError && h('pre', {}, lastError)));
}

/**
 * Shows a service's name, state and controls.
 * @param {Service} service
 * @param {boolean} admin
 * @param {(action: Action) => void} act
 */
export function showServiceBar({ name, state, dirty, error = '', discarded }, admin, act) {
  setText(byID('service-name'), name);
  show(byID('service-badges'), [state, dirty, discarded], () => [
    h('span', { class: 'badge state', 'data-state': state }, state),
    dirty && h('span', { class: 'badge warn' }, 'edited: restart to apply'),
    discarded ? h('span', { class: 'badge warn' }, `${formatCount(discarded)} discarded`) : undefined,
  ]);
  setText(byID('service-error'), error);
  byID('service-error').hidden = !error;

  const running = state === 'running';
  show(byID('service-actions'), [name, running, admin], () => [
    admin && running && h('button', { 'data-key': 'restart', click: () => act('restart') }, 'Restart'),
    admin && h('button', { 'data-key': 'toggle', class: !running && 'primary', click: () => act(running ? 'stop' : 'start') }, running ? 'Stop' : 'Start'),
  ]);
}
