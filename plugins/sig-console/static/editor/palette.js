import { button, closing, fill, followArrows, h, openDialog } from '../common/dom.js';
import { compareNames, matches } from '../common/format.js';

/** @import { Capsule } from '../shell/host.js' */

/**
 * Lets the user choose a capsule type, the modules' among them.
 * @param {Capsule[]} types
 * @returns {Promise<string>} Empty if none was chosen.
 */
export function choosePalette(types) {
  const search = h('input', { type: 'search', placeholder: 'Search by name or purpose', 'aria-label': 'Search the capsules', spellcheck: 'false', autofocus: true });
  const list = h('ul', { class: 'palette' });
  const dialog = openDialog('Add a capsule', search, list);

  function showMatches() {
    const text = search.value.trim().toLowerCase();
    /** @param {Capsule} type */
    const rank = ({ name }) => [name === text, name.startsWith(text), name.includes(text), true].indexOf(true);
    const found = types.filter(({ name, category, description }) => matches(`${name} ${category} ${description}`, text));
    found.sort((a, b) => rank(a) - rank(b) || compareNames(a.category, b.category) || compareNames(a.name, b.name));
    fill(list, [
      found.length === 0 && h('li', { class: 'hint' }, 'No capsule matches. Modules bring more, such as --module mqtt.'),
      ...found.map(({ name, category, description }, i) => {
        const choice = button(h('strong', {}, name), () => dialog.close(name), { tabindex: i === 0 ? '0' : '-1' });
        choice.append(h('small', {}, category), h('span', {}, description));
        return h('li', {}, choice);
      }),
    ]);
  }

  search.addEventListener('input', showMatches);
  search.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' && event.key !== 'ArrowDown') return;
    event.preventDefault();
    if (event.key === 'Enter') list.querySelector('button')?.click();
    else list.querySelector('button')?.focus();
  });
  followArrows(list, 'button');
  showMatches();
  return closing(dialog);
}
