import { button, download, h, iconButton } from '../common/dom.js';
import { formatSpan, localStyle, messageOf } from '../common/format.js';
import { splitTerminal } from '../common/terminals.js';
import { idOf, seriesOf, view } from '../common/view.js';
import { HISTORY_ADVICE } from '../shell/notices.js';
import { historyPath } from '../store/past.js';

/** @import { Mode, Watch } from '../common/view.js' */
/** @import { Surroundings } from './card.js' */

/**
 * Makes a card's save button, and the menu that it opens.
 * @param {Watch} watch
 * @param {Surroundings} around
 * @param {() => Mode} modeOf
 * @param {(text: string) => void} remark Tells the user why there is no file.
 */
export function saveControls(watch, { host, store, span }, modeOf, remark) {
  const name = idOf(watch).replace(/[^\w-]+/g, '.').replace(/\.$/, '');
  const nothing = () => remark(`Nothing to save: there is no signal in these ${formatSpan(view.span)}.`);

  async function saveLines() {
    const shown = span();
    const file = await store.ask('save', { id: idOf(watch), span: modeOf() === 'chart' ? shown : { ...shown, from: -Infinity } });
    if (file?.size) download(`${name}.jsonl`, file);
    else nothing();
  }

  async function saveCSV() {
    if (!host.hasModule('history')) return remark(HISTORY_ADVICE);
    const { path, dir } = splitTerminal(watch.terminal);
    if (dir === 'in') return remark('The history records outputs only.');
    const { from, to } = span();
    const query = { from, to, format: 'csv', ...localStyle() };
    const file = await host.file(historyPath(path, seriesOf(watch), query));
    const beginning = await file.slice(0, 1 << 16).text();
    const onlyHeader = file.size < 1 << 16 && !beginning.trimEnd().includes('\n');
    if (onlyHeader) nothing();
    else download(`${name}.csv`, file);
  }

  /**
   * @param {string} label
   * @param {() => Promise<void>} save
   */
  const choice = (label, save) => button(label, () => {
    menu.hidePopover();
    save().catch((error) => remark(`Nothing was saved: ${messageOf(error)}`));
  });
  const menu = h('div', { class: 'menu', popover: true }, choice('Save as CSV', saveCSV), choice('Save as JSON Lines', saveLines));
  const opener = iconButton('save', 'Save', () => {
    const { bottom, right } = opener.getBoundingClientRect();
    Object.assign(menu.style, { top: `${Math.min(bottom + 4, innerHeight - 80)}px`, right: `${innerWidth - right}px` });
  });
  opener.popoverTargetElement = menu;
  return [opener, menu];
}
