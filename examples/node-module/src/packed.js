// Packed signals, as signals.proto describes them.
const INT = 0x00;
const BOOL = 0x01;
const DOUBLE = 0x02;
const STRING = 0x03;
const BYTES = 0x04;
const MAP = 0x05;
const LIST = 0x06;

/**
 * @param {Buffer} packed
 * @param {number} at
 * @returns {[value: bigint, end: number]}
 */
function readVarint(packed, at) {
  let value = 0n;
  for (let shift = 0n; ; shift += 7n) {
    const byte = packed.readUInt8(at++);
    value |= BigInt(byte & 0x7f) << shift;
    if (byte < 0x80) return [value, at];
  }
}

/**
 * @param {Buffer} packed
 * @param {number} at where a value's tag is
 * @returns {number} where the value ends
 */
function endOf(packed, at) {
  switch (packed[at]) {
    case INT:
      return readVarint(packed, at + 1)[1];
    case BOOL:
      return at + 2;
    case DOUBLE:
      return at + 9;
    case STRING:
    case BYTES: {
      const [length, end] = readVarint(packed, at + 1);
      return end + Number(length);
    }
    case MAP:
    case LIST:
      return at + 5 + packed.readUInt32LE(at + 1);
    default:
      throw new Error(`the tag ${packed[at]} is not a value's`);
  }
}

/**
 * Yields each value of an input, still packed.
 * @param {Buffer} packed
 * @returns {Generator<Buffer>}
 */
export function* values(packed) {
  for (let at = 0; at < packed.length; ) yield packed.subarray(at, (at = endOf(packed, at)));
}

/**
 * @param {Buffer} value
 * @returns {number | undefined} a double, or an int rounded to the nearest one
 */
export function asNumber(value) {
  if (value[0] === DOUBLE) return value.readDoubleLE(1);
  if (value[0] !== INT) return undefined;
  const [zigzag] = readVarint(value, 1);
  return Number((zigzag >> 1n) ^ -(zigzag & 1n));
}

/** @param {number} number */
export function packDouble(number) {
  const value = Buffer.allocUnsafe(9);
  value.writeDoubleLE(number, value.writeUInt8(DOUBLE));
  return value;
}
