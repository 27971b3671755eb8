import { drawing, h, show } from './dom.js';
import { layOut } from './layout.js';
import { DEFAULT_TERMINAL } from './sdk.js';
import { keyOf, toggleWatch } from './view.js';

/** @import { Card } from './card.js' */
/** @import { Instance, Service } from './js/src/manage.js' */

/**
 * Draws a service. Instances and terminals are buttons; a watched terminal and its wires take their card's colour.
 * @param {HTMLElement} element
 * @param {Service} service
 * @param {Map<string, Card>} cards
 * @param {(instance: Instance) => void} inspect
 */
export function showGraph(element, { name: service, instances, links }, cards, inspect) {
  /** @param {string} key */
  const colorOf = (key) => (cards.has(key) ? `watched color-${cards.get(key)?.color}` : '');

  /**
   * @param {Instance} instance
   * @param {'in' | 'out'} dir
   */
  const ports = ({ name, inputs, outputs }, dir) =>
    h('div', { class: `ports ${dir}` }, ...(dir === 'in' ? inputs : outputs).map((terminal) => {
      const key = keyOf({ service, instance: name, terminal }, dir);
      const label = `Watch ${key}`;
      const attributes = { class: `port ${colorOf(key)}`, 'data-key': key, 'aria-label': label, title: label, 'aria-pressed': String(cards.has(key)) };
      return h('button', { ...attributes, click: () => toggleWatch(key) }, h('span', {}, terminal === DEFAULT_TERMINAL ? dir : terminal));
    }));

  show(element, [service, instances, links, Array.from(cards, ([key, { color }]) => [key, color])], () => {
    const { nodes, paths, width, height } = layOut(instances, links);
    Object.assign(element.style, { width: `${width}px`, height: `${height}px` });
    const wires = drawing(paths.map(({ path }) => path));
    paths.forEach(({ link }, i) => {
      wires.children[i].setAttribute('class', colorOf(keyOf({ service, ...link.from }, 'out')) || colorOf(keyOf({ service, ...link.to }, 'in')));
    });
    return [wires, ...nodes.map(({ instance, x, y, height }) => {
      const { name, type } = instance;
      const head = h('button', { class: 'head', 'data-key': name, 'aria-label': `Open ${name}`, title: `Open ${name}`, click: () => inspect(instance) },
        h('strong', {}, name), h('span', {}, type));
      const node = h('div', { class: 'node' }, head, ports(instance, 'in'), ports(instance, 'out'));
      Object.assign(node.style, { left: `${x}px`, top: `${y}px`, height: `${height}px` });
      return node;
    })];
  });
}
