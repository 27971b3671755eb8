import { h, show } from '../common/dom.js';
import { explainGap, formatInstant } from '../common/format.js';
import { isSignal } from '../store/recording.js';

/** @import { ListBody } from '../store/picture.js' */

/** A card's newest values, as the host writes them. */
export class List {
  element = h('ol', { class: 'values', tabindex: '0', 'aria-label': 'Values, newest first' });

  /** @param {ListBody} body */
  show({ entries }) {
    show(this.element, entries, () => entries.map((entry) => {
      if (isSignal(entry)) return h('li', {}, h('time', {}, formatInstant(entry.t)), h('code', {}, entry.json));
      return h('li', { class: 'gap', 'data-kind': entry.kind }, explainGap(entry));
    }));
  }
}
