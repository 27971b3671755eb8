// Joins the parts: the URL says what to show, the host is asked how things stand, and the page follows both.

import { AlarmList } from './alarms/list.js';
import { AlarmsPage } from './alarms/page.js';
import { verdictOf } from './alarms/verdict.js';
import { Deck } from './cards/deck.js';
import { leaveWall, Toolbar } from './cards/toolbar.js';
import { byID } from './common/dom.js';
import { adjustView, changeView, followView, showsCards, view } from './common/view.js';
import { ServicePage } from './service/page.js';
import { Host } from './shell/host.js';
import { Notices } from './shell/notices.js';
import { checkOrigin } from './shell/origin.js';
import { Sidebar } from './shell/sidebar.js';
import { SignIn } from './shell/sign-in.js';
import { Transport } from './shell/transport.js';

const host = new Host(render);
const list = new AlarmList(host, render);
const transport = new Transport(render);
const notices = new Notices();
const signIn = new SignIn(host);
const sidebar = new Sidebar(host, list);
const alarms = new AlarmsPage(host, list, notices, render);
const page = new ServicePage(host, list, notices, render);
const toolbar = new Toolbar(host);
const deck = new Deck(host, () => alarms.rose);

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
  document.body.classList.toggle('wall', view.wall);
  document.body.classList.toggle('with-cards', showsCards());
  byID('signals').hidden = !showsCards() || (view.page !== undefined && view.watches.length === 0);
  signIn.update();
  notices.update(host, transport);
  sidebar.update(verdict);
  alarms.update(verdict);
  page.update();
  toolbar.update(transport.chosen);
  deck.update(transport.chosen);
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

followView(render);
render();
void checkOrigin(host);
