/**
 * @typedef {number | bigint | boolean | string | Uint8Array | null | unknown[] | { [key: string]: unknown }} Value
 * An int is a number where that is exact, and a bigint beyond. Where a map or list has come as JSON,
 * bytes in it stay base64 and a non-finite double is null, since JSON does not say what they were.
 */

/** @typedef {'int' | 'bool' | 'double' | 'string' | 'bytes' | 'map' | 'list'} ValueType */

// 2^53 has 16 digits and begins with 9; indices, which have 16 digits too, stay on the fast path.
const MAY_HOLD_BIG_INT = /(?:^|[\s:,[-])(?:9\d{15}|\d{17})/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|-?\d+([.eE][-+.eE\d]*)?/g;

/**
 * JSON.parse, but an integer that a number cannot hold exactly becomes a bigint.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  const plain = JSON.parse(text);
  if (!MAY_HOLD_BIG_INT.test(text)) return plain;
  // Big ints cross JSON.parse as strings. Every string value gets a tag, so that none can pose as one.
  const tagged = text.replace(STRING_OR_NUMBER, (token, colon, fraction) => {
    if (token[0] === '"') return colon ? token : `"s${token.slice(1)}`;
    return fraction || Number.isSafeInteger(Number(token)) ? token : `"n${token}"`;
  });
  return JSON.parse(tagged, (_, value) => {
    if (typeof value !== 'string') return value;
    return value[0] === 'n' ? BigInt(value.slice(1)) : value.slice(1);
  });
}

/**
 * JSON.stringify, but a bigint keeps every digit and bytes become base64. A whole number too large
 * to be an exact int is written as a double, and so is -0.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  if (typeof value === 'bigint') return String(value);
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return Number(value).toExponential();
  if (Object.is(value, -0)) return doubleText(-0);
  if (value instanceof Uint8Array) return `"${base64(value)}"`;
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value) ?? 'null';
  if ('toJSON' in value && typeof value.toJSON === 'function') return JSON.stringify(value) ?? 'null';
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return `{${fields.map(([key, field]) => `${JSON.stringify(key)}:${stringify(field)}`).join(',')}}`;
}

/**
 * Returns the value of a parsed message: bytes decoded, and a non-finite double as NaN.
 * @param {{ type: ValueType, value: any }} message
 * @returns {Value}
 */
export function valueOf({ type, value }) {
  if (type === 'double') return value ?? NaN;
  if (type !== 'bytes') return value;
  const binary = atob(value);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

const VALUE_TEXT = /"type":"\w+","value":(.*?)(?:,"dropped":\d+)?(?:,"exact":false)?\}\s*$/s;

/**
 * Returns the value in the text of one signal's message, as the host wrote it.
 * @param {string} text
 */
export function valueText(text) {
  return VALUE_TEXT.exec(text)?.[1];
}

/**
 * Writes a double as the host does: 2.0, -0.0, 1e-07, and null if it is not finite.
 * @param {number} double
 */
export function doubleText(double) {
  if (!Number.isFinite(double)) return 'null';
  if (Object.is(double, -0)) return '-0.0';
  const text = String(double);
  if (text.includes('e')) return text.replace(/e-(\d)$/, 'e-0$1');
  return Number.isInteger(double) ? `${text}.0` : text;
}

/** @param {Uint8Array} bytes */
export function base64(bytes) {
  let binary = '';
  for (const byte of bytes) binary += String.fromCharCode(byte);
  return btoa(binary);
}
