/**
 * JSON.parse, but an integer that a number cannot hold exactly becomes a bigint.
 * @param {string} text
 * @returns {any}
 */
export function parse(text: string): any;
/**
 * JSON.stringify, but a bigint keeps every digit and bytes become base64. A whole number too large
 * to be an exact int is written as a double, and so is -0.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value: unknown): string;
/**
 * Returns the value of a parsed message: bytes decoded, and a non-finite double as NaN.
 * @param {{ type: ValueType, value: any }} message
 * @returns {Value}
 */
export function valueOf({ type, value }: {
    type: ValueType;
    value: any;
}): Value;
/**
 * Returns the value in the text of one signal's message, as the host wrote it.
 * @param {string} text
 */
export function valueText(text: string): string | undefined;
/**
 * Writes a double as the host does: 2.0, -0.0, 1e-07, and null if it is not finite.
 * @param {number} double
 */
export function doubleText(double: number): string;
/** @param {Uint8Array} bytes */
export function base64(bytes: Uint8Array): string;
/**
 * An int is a number where that is exact, and a bigint beyond. Where a map or list has come as JSON,
 * bytes in it stay base64 and a non-finite double is null, since JSON does not say what they were.
 */
export type Value = number | bigint | boolean | string | Uint8Array | null | unknown[] | {
    [key: string]: unknown;
};
export type ValueType = "int" | "bool" | "double" | "string" | "bytes" | "map" | "list";
