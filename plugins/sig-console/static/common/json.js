// JSON whose numbers stay as they were written, since 2.0 and 2 are different values to the host.

/** @type {{ rawJSON(text: string): object, isRawJSON(value: unknown): boolean }} */
const { rawJSON, isRawJSON } = /** @type {any} */ (JSON);

/**
 * JSON.parse, but a number that JSON.stringify would write differently stays raw text.
 * @param {string} text
 * @returns {any}
 */
export function parseExact(text) {
  /** @type {(key: string, value: unknown, context?: { source: string }) => unknown} */
  const keepDigits = (_, value, context) => {
    const rewritten = typeof value === 'number' && context && String(value) !== context.source;
    return rewritten ? rawJSON(context.source) : value;
  };
  return JSON.parse(text, keepDigits);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isMap(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Uint8Array) && !isRawJSON?.(value);
}

/**
 * Returns what lies at a path of field names or positions.
 * @param {any} value
 * @param {string[]} path
 * @returns {any}
 */
export function getIn(value, path) {
  return path.reduce((inner, name) => (typeof inner === 'object' && inner && Object.hasOwn(inner, name) ? inner[name] : undefined), value);
}

/**
 * Returns a copy with another value at a path. Undefined removes the field. Fields keep their order.
 * @param {any} value
 * @param {string[]} path
 * @param {unknown} replacement
 * @returns {any}
 */
export function setIn(value, path, replacement) {
  if (path.length === 0) return replacement;
  const [name, ...rest] = path;
  const inner = setIn(getIn(value, [name]), rest, replacement);
  if (Array.isArray(value)) return value.with(Number(name), inner);
  const copy = { ...value, [name]: inner };
  if (inner === undefined) delete copy[name];
  return copy;
}

/**
 * Lists the fields of several maps, each once.
 * @param {...Record<string, unknown>} maps
 */
export const fieldsOf = (...maps) => [...new Set(maps.flatMap((map) => Object.keys(map)))];

/**
 * Compares two values, whatever the order of their fields.
 * @param {unknown} a
 * @param {unknown} b
 * @returns {boolean}
 */
export function same(a, b) {
  if (isMap(a) && isMap(b)) return fieldsOf(a, b).every((name) => same(getIn(a, [name]), getIn(b, [name])));
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => same(item, b[i]));
  return JSON.stringify(a) === JSON.stringify(b);
}

/**
 * Writes a value for a person: a string without its quotes, anything else as JSON.
 * @param {unknown} value
 */
export const toText = (value) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? ''));
