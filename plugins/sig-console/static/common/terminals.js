// A terminal is named SERVICE/INSTANCE[/TERMINAL], with `:in` after an input.

import { DEFAULT_TERMINAL, parseTerminal } from '../sdk.js';

const INPUT_MARK = ':in';

/**
 * @param {{ service: string, instance: string, terminal: string }} place
 * @param {'in' | 'out'} dir
 */
export function terminalName({ service, instance, terminal }, dir) {
  const path = terminal === DEFAULT_TERMINAL ? `${service}/${instance}` : `${service}/${instance}/${terminal}`;
  return dir === 'in' ? path + INPUT_MARK : path;
}

/**
 * @param {string} terminal
 * @returns {{ path: string, dir: 'in' | 'out' }}
 */
export function splitTerminal(terminal) {
  return terminal.endsWith(INPUT_MARK) ? { path: terminal.slice(0, -INPUT_MARK.length), dir: 'in' } : { path: terminal, dir: 'out' };
}

/**
 * Gives each terminal one name. Text that names none is kept, and its card says what is wrong.
 * @param {string} text
 */
export function normalTerminal(text) {
  const { path, dir } = splitTerminal(text.trim());
  try {
    return terminalName(parseTerminal(path), dir);
  } catch {
    return text.trim();
  }
}

/**
 * Returns what to call an input or output of an instance.
 * @param {string} terminal
 * @param {'in' | 'out'} dir
 */
export const labelOf = (terminal, dir) => (terminal === DEFAULT_TERMINAL ? dir : terminal);
