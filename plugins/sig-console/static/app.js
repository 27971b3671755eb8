// Joins the parts: the URL says what to show, the host is asked how things stand, and the page follows both.

import { Deck } from './cards/deck.js';
import { leaveWall, Toolbar } from './cards/toolbar.js';
import { adjustView, changeView, followView, view } from './common/view.js';
import { ServicePage } from './service/page.js';
import { Host } from './shell/host.js';
import { Notices } from './shell/notices.js';
import { checkOrigin } from './shell/origin.js';
import { setDrawer, Sidebar } from './shell/sidebar.js';
import { SignIn } from './shell/sign-in.js';
import { Transport } from './shell/transport.js';

const host = new Host(render);
const transport = new Transport(render);
const notices = new Notices();
const signIn = new SignIn(host);
const sidebar = new Sidebar(host);
const page = new ServicePage(host, notices, render);
const toolbar = new Toolbar(host);
const deck = new Deck(host);
let surveyedService = view.service;

function render() {
  const services = /** @type {{ name: string, instances?: number }[]} */ (host.survey?.services ?? []);
  if (!view.service && !view.wall && services.length > 0) {
    // The choice goes into the URL, so that it stays whatever is added later.
    const [largest] = services.toSorted((a, b) => (b.instances ?? 0) - (a.instances ?? 0));
    return adjustView({ service: largest.name });
  }
  if (view.service !== surveyedService) {
    surveyedService = view.service;
    void host.refresh();
  }
  document.body.classList.toggle('wall', view.wall);
  document.title = view.service ? `${view.service} · sighost` : 'sighost';
  transport.choose(host);
  signIn.update();
  notices.update(host, transport);
  sidebar.update();
  page.update();
  toolbar.update(transport.chosen);
  deck.update(transport.chosen);
}

addEventListener('keydown', (event) => {
  if (event.key !== 'Escape' || event.defaultPrevented || document.querySelector('dialog:modal, :popover-open')) return;
  setDrawer(false);
  if (view.wall) leaveWall();
  else if (view.open) changeView({ open: '' });
});

followView(render);
render();
void host.refresh();
void checkOrigin(host);
