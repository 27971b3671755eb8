/** The terminal of a capsule that has only one input or output. */
export const DEFAULT_TERMINAL = '__default_terminal_value';

const PATH = /^([\w-]{1,63}|\*)\/([\w-]{1,63}|\*)(?:\/([\w-]{1,63}|\*))?$/;

/**
 * Reads SERVICE/INSTANCE[/TERMINAL]. A terminal left out is the default one.
 * @param {string} path
 */
export function parseTerminal(path) {
  const { service, instance, terminal, pattern } = parsePattern(path);
  if (pattern) throw new TypeError(`"${path}" is not SERVICE/INSTANCE[/TERMINAL]: it must name one terminal, without *`);
  return { service, instance, terminal };
}

/**
 * Reads SERVICE/INSTANCE[/TERMINAL], of which each part may be `*`. After a `*`, a terminal left out is `*` too.
 * @param {string} path
 */
export function parsePattern(path) {
  const match = PATH.exec(path);
  if (!match) {
    throw new TypeError(`"${String(path).slice(0, 200)}" is not SERVICE/INSTANCE[/TERMINAL], each of 1 to 63 letters, digits, _ or -`);
  }
  const pattern = match[0].includes('*');
  const [, service, instance, terminal = pattern ? '*' : DEFAULT_TERMINAL] = match;
  return { service, instance, terminal, pattern };
}
