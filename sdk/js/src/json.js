/**
 * @typedef {number | bigint | boolean | string | Uint8Array | null | unknown[] | { [key: string]: unknown }} Value
 * An int is a number where that is exact, and a bigint beyond. Inside a map or list, bytes stay
 * base64 and a non-finite double is null, since JSON does not say what they were.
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
 * to be an exact int is written as a double.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  if (typeof value === 'bigint') return String(value);
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return Number(value).toExponential();
  if (value instanceof Uint8Array) return `"${btoa(Array.from(value, (byte) => String.fromCharCode(byte)).join(''))}"`;
  if (Array.isArray(value)) return `[${value.map(stringify).join(',')}]`;
  if (value === null || typeof value !== 'object' || 'toJSON' in value) return JSON.stringify(value) ?? 'null';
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
