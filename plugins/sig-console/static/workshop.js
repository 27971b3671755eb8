// The services, the editor and the cards. They are most of the page's files, and the first screen needs none of them.

import { Deck } from './cards/deck.js';
import { Toolbar } from './cards/toolbar.js';
import { ServicePage } from './service/page.js';

/** @import { AlarmList } from './alarms/list.js' */
/** @import { Host } from './shell/host.js' */
/** @import { Notices } from './shell/notices.js' */

/**
 * Sets them up, and returns the function that updates them.
 * @param {{ host: Host, list: AlarmList, notices: Notices, render: () => void, rise: () => number | undefined }} shell
 */
export function openWorkshop({ host, list, notices, render, rise }) {
  const page = new ServicePage(host, list, notices, render);
  const toolbar = new Toolbar(host);
  const deck = new Deck(host, rise);
  return (/** @type {'feed' | 'poll' | undefined} */ transport) => {
    page.update();
    toolbar.update(transport);
    deck.update(transport);
  };
}
