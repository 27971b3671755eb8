/** The terminal of a capsule that has only one input or output. */
export const DEFAULT_TERMINAL = '__default_terminal_value';

const PATH = /^([\w-]{1,63})\/([\w-]{1,63})(?:\/([\w-]{1,63}))?$/;

/**
 * Reads SERVICE/INSTANCE[/TERMINAL]. A terminal left out is the default one.
 * @param {string} path
 */
export function parseTerminal(path) {
  const match = PATH.exec(path);
  if (!match) {
    throw new TypeError(`"${String(path).slice(0, 200)}" is not SERVICE/INSTANCE[/TERMINAL], each of 1 to 63 letters, digits, _ or -`);
  }
  const [, service, instance, terminal = DEFAULT_TERMINAL] = match;
  return { service, instance, terminal };
}
