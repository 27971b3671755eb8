import { base64, doubleText } from './json.js';

/** @import { Value, ValueType } from './json.js' */

/**
 * @typedef {object} PackedSignal
 * @property {string | undefined} terminal
 * @property {number | undefined} idx
 * @property {number} t
 * @property {number | undefined} at
 * @property {ValueType} type
 * @property {Value} value
 * @property {string | undefined} json
 */

const SIGNALS_FRAME = 1;
const [INT, BOOL, DOUBLE, STRING, BYTES, MAP, LIST] = [0, 1, 2, 3, 4, 5, 6];
const [TIME, OWN_TIME] = [0x10, 0x13];
/** @type {ValueType[]} By tag. */
const TYPES = ['int', 'bool', 'double', 'string', 'bytes', 'map', 'list'];

/** Reads a binary frame of the feed, as docs/feed.md specifies it. It throws if the frame is malformed. */
export class PackedFrame {
  #reader;
  #indices;
  #terminal;
  #t = 0;
  /** @type {number | undefined} */
  #idx;

  /** @param {ArrayBuffer} data */
  constructor(data) {
    const reader = new Reader(new Uint8Array(data));
    if (reader.byte() !== SIGNALS_FRAME) throw new Error('a binary frame of an unknown kind');
    this.id = reader.text();
    this.#terminal = reader.text() || undefined;
    reader.count(); // seq
    this.#indices = new Reader(reader.bytes());
    if (!this.#indices.done) this.#idx = 0;
    this.#reader = reader;
    this.#readTimes();
  }

  get done() {
    return this.#reader.done;
  }

  /**
   * @param {boolean} withJSON Whether to write the value as JSON too.
   * @returns {PackedSignal}
   */
  next(withJSON) {
    const reader = this.#reader;
    const t = this.#t;
    let tag = reader.byte();
    let at;
    if (tag === OWN_TIME) {
      at = reader.milliseconds();
      tag = reader.byte();
    }
    if (this.#idx !== undefined) this.#idx += this.#indices.done ? 1 : this.#indices.count();
    const start = reader.at;
    const value = reader.value(tag);
    let json;
    if (withJSON) {
      reader.at = start;
      json = reader.json(tag);
    }
    this.#readTimes();
    return { terminal: this.#terminal, idx: this.#idx, t, at, type: TYPES[tag], value, json };
  }

  /** Times are read ahead, since a frame may end with one that no signal follows. */
  #readTimes() {
    while (this.#reader.peek() === TIME) {
      this.#reader.byte();
      this.#t = this.#reader.milliseconds();
    }
  }
}

/** A position in packed bytes. */
class Reader {
  at = 0;
  #bytes;
  #view;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  get done() {
    return this.at >= this.#bytes.length;
  }

  /**
   * Moves past so many bytes, and returns where they begin.
   * @param {number} length
   */
  #skip(length) {
    const start = this.at;
    this.at += length;
    if (!(this.at <= this.#bytes.length)) throw new Error('a packed frame is cut short');
    return start;
  }

  byte() {
    return this.#bytes[this.#skip(1)];
  }

  /** Returns the next byte without moving past it, or undefined at the end. */
  peek() {
    return this.#bytes[this.at];
  }

  /** Reads a varint, which is exact up to 2^53. */
  count() {
    let sum = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.byte();
      sum += (byte & 127) * scale;
      if (byte < 128) return sum;
    }
  }

  /** Reads Unix nanoseconds. The two halves keep it exact without a bigint. */
  milliseconds() {
    const start = this.#skip(8);
    const low = this.#view.getUint32(start, true);
    const high = this.#view.getInt32(start + 4, true);
    return high * 4294 + Math.floor((high * 967_296 + low) / 1e6); // 2^32 is 4294 million and 967,296.
  }

  #int() {
    const start = this.at;
    const zigzag = this.count();
    if (zigzag <= Number.MAX_SAFE_INTEGER) return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
    let exact = 0n;
    for (let at = this.at - 1; at >= start; at--) exact = (exact << 7n) | BigInt(this.#bytes[at] & 127);
    const int = (exact >> 1n) ^ -(exact & 1n);
    return Number.isSafeInteger(Number(int)) ? Number(int) : int;
  }

  #double() {
    return this.#view.getFloat64(this.#skip(8), true);
  }

  /** Reads a length and that many bytes, without a copy. */
  bytes() {
    const start = this.#skip(this.count());
    return this.#bytes.subarray(start, this.at);
  }

  text() {
    const start = this.#skip(this.count());
    return shortText(this.#bytes, start, this.at) ?? decodeText(this.#bytes.subarray(start, this.at));
  }

  /** Reads the length of a map or list, and returns where it ends. */
  #containerEnd() {
    const length = this.#view.getUint32(this.#skip(4), true);
    return this.at + length;
  }

  /**
   * @param {number} tag
   * @returns {Value}
   */
  value(tag) {
    switch (tag) {
      case INT:
        return this.#int();
      case BOOL:
        return this.byte() === 1;
      case DOUBLE:
        return this.#double();
      case STRING:
        return this.text();
      case BYTES:
        return this.bytes().slice();
      case MAP:
        return this.#map();
      case LIST:
        return this.#list();
      default:
        throw new Error(`a packed value has the unknown tag ${tag}`);
    }
  }

  #map() {
    /** @type {Record<string, Value>} */
    const map = {};
    const end = this.#containerEnd();
    while (this.at < end) {
      const key = this.text();
      const value = this.value(this.byte());
      if (key === '__proto__') Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
      else map[key] = value;
    }
    return map;
  }

  #list() {
    const list = [];
    const end = this.#containerEnd();
    while (this.at < end) list.push(this.value(this.byte()));
    return list;
  }

  /**
   * Reads a value as the JSON that the host writes for it.
   * @param {number} tag
   * @returns {string}
   */
  json(tag) {
    switch (tag) {
      case DOUBLE:
        return doubleText(this.#double());
      case STRING:
        return quote(this.text());
      case BYTES:
        return `"${base64(this.bytes())}"`;
      case MAP:
        return `{${this.#entriesJSON(true)}}`;
      case LIST:
        return `[${this.#entriesJSON(false)}]`;
      default:
        return String(this.value(tag));
    }
  }

  /** @param {boolean} keyed */
  #entriesJSON(keyed) {
    let text = '';
    const end = this.#containerEnd();
    while (this.at < end) {
      if (text) text += ',';
      if (keyed) text += `${quote(this.text())}:`;
      text += this.json(this.byte());
    }
    return text;
  }
}

/**
 * The host has no short escape for a backspace or a form feed.
 * @param {string} text
 */
function quote(text) {
  const quoted = JSON.stringify(text);
  if (quoted.length === text.length + 2) return quoted;
  return quoted.replace(/\\./g, (escape) => LONG_ESCAPES.get(escape) ?? escape);
}

const LONG_ESCAPES = new Map([
  ['\\b', '\\u0008'],
  ['\\f', '\\u000c'],
]);

const MAX_SHORT_TEXT = 32;
/** Keys and states repeat, and finding one here is several times faster than decoding it. */
const recentTexts = Array(1024).fill('');

/**
 * Returns the text if it is short and ASCII.
 * @param {Uint8Array} bytes
 * @param {number} start
 * @param {number} end
 * @returns {string | undefined}
 */
function shortText(bytes, start, end) {
  if (end - start > MAX_SHORT_TEXT) return undefined;
  let hash = 0;
  for (let at = start; at < end; at++) {
    if (bytes[at] > 127) return undefined;
    hash = (hash * 31 + bytes[at]) | 0;
  }
  const slot = hash & (recentTexts.length - 1);
  const recent = recentTexts[slot];
  let same = recent.length === end - start;
  for (let at = start; same && at < end; at++) same = recent.charCodeAt(at - start) === bytes[at];
  if (!same) recentTexts[slot] = Reflect.apply(String.fromCharCode, undefined, bytes.subarray(start, end));
  return recentTexts[slot];
}

const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });
const REPLACEMENT = '\ufffd';

/**
 * Decodes UTF-8 as the host does, with one U+FFFD for each byte that is not part of a character.
 * TextDecoder gives only one for the several bytes of a character that is cut short.
 * @param {Uint8Array} bytes
 */
function decodeText(bytes) {
  const whole = utf8.decode(bytes);
  if (!whole.includes(REPLACEMENT)) return whole;
  let text = '';
  let start = 0;
  for (let at = 0; at < bytes.length; at++) {
    if (!beginsUnfinishedCharacter(bytes, at)) continue;
    text += utf8.decode(bytes.subarray(start, at + 1));
    start = at + 1;
  }
  return text + utf8.decode(bytes.subarray(start));
}

/**
 * @param {Uint8Array} bytes
 * @param {number} at
 */
function beginsUnfinishedCharacter(bytes, at) {
  /** @param {number} offset */
  const continues = (offset) => (bytes[at + offset] & 0xc0) === 0x80;
  return bytes[at] >= 0xe0 && continues(1) && !(continues(2) && (bytes[at] < 0xf0 || continues(3)));
}
