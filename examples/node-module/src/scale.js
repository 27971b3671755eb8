// The capsule, which multiplies numbers.
import { asNumber, packDouble, values } from './packed.js';

/** @typedef {{ terminal: string, signals: Buffer }} Run */
/** @typedef {{ open: { propertiesJson: string } | null, runs: Run[] }} CapsuleInput */
/** @typedef {{ runs?: Run[], confirmed?: number, failure?: string }} CapsuleOutput */

const DEFAULT = '__default_terminal_value';

export const scaleType = {
  name: 'scale',
  category: 'example',
  description: 'Multiplies numbers, and passes anything else to "other".',
  inputs: [DEFAULT],
  outputs: [DEFAULT, 'other'],
  properties: [{ name: 'factor', type: 'double', defaultJson: '1.0', description: 'What each number is multiplied by.' }],
};

export const totals = { scaled: 0, other: 0 };

/**
 * Runs one instance, for as long as its stream lasts.
 * @param {import('@grpc/grpc-js').ServerDuplexStream<CapsuleInput, CapsuleOutput>} stream
 */
export function runScale(stream) {
  let factor = 1;
  stream.on('data', (/** @type {CapsuleInput} */ input) => {
    /** @type {CapsuleOutput} */
    let output;
    try {
      if (input.open) factor = JSON.parse(input.open.propertiesJson).factor;
      output = { runs: scale(input.runs, factor), confirmed: 1 };
    } catch (error) {
      output = { failure: String(error) };
    }
    // While the host has no room, take nothing more. It then holds the service's sources.
    if (!stream.write(output)) stream.pause();
  });
  stream.on('drain', () => stream.resume());
  stream.on('end', () => stream.end());
}

/**
 * @param {Run[]} runs
 * @param {number} factor
 * @returns {Run[]}
 */
function scale(runs, factor) {
  /** @type {{ terminal: string, parts: Buffer[] }[]} */
  const emitted = [];
  for (const run of runs) {
    for (const value of values(run.signals)) {
      const number = asNumber(value);
      const terminal = number === undefined ? 'other' : DEFAULT;
      totals[number === undefined ? 'other' : 'scaled']++;
      if (emitted.at(-1)?.terminal !== terminal) emitted.push({ terminal, parts: [] });
      emitted[emitted.length - 1].parts.push(number === undefined ? value : packDouble(number * factor));
    }
  }
  return emitted.map(({ terminal, parts }) => ({ terminal, signals: Buffer.concat(parts) }));
}
