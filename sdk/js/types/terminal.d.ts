/**
 * Reads SERVICE/INSTANCE[/TERMINAL]. A terminal left out is the default one.
 * @param {string} path
 */
export function parseTerminal(path: string): {
    service: string;
    instance: string;
    terminal: string;
};
/**
 * Reads SERVICE/INSTANCE[/TERMINAL], of which each part may be `*`. After a `*`, a terminal left out is `*` too.
 * @param {string} path
 */
export function parsePattern(path: string): {
    service: string;
    instance: string;
    terminal: string;
    pattern: boolean;
};
/** The terminal of a capsule that has only one input or output. */
export const DEFAULT_TERMINAL: "__default_terminal_value";
