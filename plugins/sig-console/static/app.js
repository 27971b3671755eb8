// Joins the parts: the URL says what to show, the host is asked how things stand, and the page follows both.

import { AlarmList } from './alarms/list.js';
import { AlarmsPage } from './alarms/page.js';
import { verdictOf } from './alarms/verdict.js';
import { adjustView, changeView, followView, showsCards, view } from './common/view.js';
import { Host } from './shell/host.js';
import { Notices } from './shell/notices.js';
import { checkOrigin } from './shell/origin.js';
import { Sidebar } from './shell/sidebar.js';
import { SignIn } from './shell/sign-in.js';
import { Transport } from './shell/transport.js';
import { followWallControls, leaveWall } from './shell/wall.js';

const host = new Host(render);
const list = new AlarmList(host, render);
const transport = new Transport(render);
const notices = new Notices();
const signIn = new SignIn(host);
const sidebar = new Sidebar(host, list);
const alarms = new AlarmsPage(host, list, notices, render);
/** @type {ReturnType<typeof import('./workshop.js').openWorkshop> | undefined} It does nothing while the workshop loads. */
let updateWorkshop;

async function loadWorkshop() {
  updateWorkshop = () => {};
  const files = await import('./workshop.js').catch(() => undefined);
  if (!files) return void dispatchEvent(new Event('filemissing'));
  updateWorkshop = files.openWorkshop({ host, list, notices, render, rise: () => alarms.rose });
  render();
}

function render() {
  if (host.forgetting) return;
  const services = /** @type {{ name: string, instances?: number }[]} */ (host.survey?.services ?? []);
  if (!view.page && !view.service && !view.wall && services.length > 0) {
    // The choice goes into the URL, so that it stays whatever is added later.
    const [largest] = services.toSorted((a, b) => (b.instances ?? 0) - (a.instances ?? 0));
    return adjustView({ service: largest.name });
  }
  host.followView();
  transport.choose(host);
  list.followView(transport.spare);
  const verdict = verdictOf(list, host);
  document.title = [verdict.brief, !view.page && view.service, 'sighost'].filter(Boolean).join(' · ');
  document.body.dataset.verdict = verdict.tone;
  document.body.classList.toggle('wall', view.wall);
  document.body.classList.toggle('with-cards', showsCards());
  document.body.classList.toggle('on-alarms', view.page !== undefined);
  signIn.update();
  notices.update(host, transport);
  sidebar.update(verdict);
  alarms.update(verdict);
  const firstScreenIsUp = list.doubt !== '' || host.problem !== '' || (list.answer && host.survey?.services);
  if (!updateWorkshop && (showsCards() || firstScreenIsUp)) void loadWorkshop();
  updateWorkshop?.(transport.chosen);
}

addEventListener('keydown', (event) => {
  if (event.key !== 'Escape' || event.defaultPrevented || document.querySelector('dialog:modal, :popover-open')) return;
  if (view.menu) adjustView({ menu: false });
  else if (view.wall) leaveWall();
  else if (view.open) changeView({ open: '' });
});
document.addEventListener('visibilitychange', render);
// A browser may freeze a hidden tab, whose title would then go on saying that nothing is wrong.
document.addEventListener('freeze', () => (document.title = 'Unknown · sighost'));

followWallControls();
followView(render);
render();
void checkOrigin(host);
