import { button, enable, h, show } from '../common/dom.js';
import { describeCover, describeShelf } from './actions.js';

/** @import { Shelf } from '../js/src/alarms.js' */
/** @import { Actions } from './actions.js' */
/** @import { AlarmList } from './list.js' */

/** What is muted now, and what will be. */
export class Shelves {
  #list;
  #actions;
  #add;
  #items = h('ul', { class: 'shelves' });

  /**
   * @param {AlarmList} list
   * @param {Actions} actions
   */
  constructor(list, actions) {
    this.#list = list;
    this.#actions = actions;
    this.#add = button('New shelf', () => actions.shelveAhead());
    const purpose = h('p', { class: 'hint' }, 'A shelf mutes a service, an alarm or one key for a time, also in advance.');
    this.element = h('div', {}, h('div', { class: 'list-tools' }, purpose, this.#add), this.#items);
  }

  update() {
    const { answer, known } = this.#list;
    const { offered } = this.#actions;
    const shelves = answer?.shelves ?? [];
    this.#add.hidden = !offered;
    enable(this.#add, known);
    this.#items.classList.toggle('stale', !known);
    show(this.#items, [shelves, known, offered], () => [
      known && shelves.length === 0 && h('li', { class: 'empty' }, 'Nothing is shelved.'),
      ...shelves.map((shelf) => this.#item(shelf, offered && known)),
    ]);
  }

  /**
   * @param {Shelf} shelf
   * @param {boolean} offered
   */
  #item(shelf, offered) {
    return h('li', {},
      h('div', {}, h('strong', {}, describeCover(shelf)), h('span', {}, describeShelf(shelf))),
      offered && button('Unshelve', () => this.#actions.unshelve([shelf]), { 'data-key': String(shelf.id) }));
  }
}
