import { SighostError } from './error.js';

/** @import { Manage } from './manage.js' */

/**
 * @typedef {object} ReplayOptions
 * @property {number | Date | string} [from] As for the history. The default is the last day.
 * @property {number | Date | string} [to]
 * @property {string[]} [params] Each is KEY=VALUE, and overrides a parameter.
 * @property {string} [document] A draft of the service, as JSON. Without it, the service is as its files say.
 * @property {(replay: Replay) => void} [onProgress] Called about four times a second.
 * @property {AbortSignal} [signal]
 */

/**
 * @typedef {object} ReplayedAlarm How often an alarm rose.
 * @property {string} alarm SERVICE/INSTANCE
 * @property {number} [recorded] Absent if the history leaves the alarm out.
 * @property {number} replayed
 * @property {{ key: string, recorded: number, replayed: number }[]} keys The first 100 whose counts differ.
 * @property {number} [more_keys]
 */

/**
 * @typedef {object} Replay
 * @property {number} from Unix milliseconds.
 * @property {number} to
 * @property {number} progress From 0 to 1.
 * @property {number} signals How many have been replayed.
 * @property {ReplayedAlarm[]} alarms
 * @property {string[]} notes What may cause a difference or hide one.
 */

/**
 * @param {Manage} manage
 * @param {string} service
 * @param {ReplayOptions} options
 * @returns {Promise<Replay>}
 */
export async function runReplay(manage, service, { from, to, params, document, onProgress, signal }) {
  const fields = JSON.stringify({ from: timeText(from), to: timeText(to), params: params ?? [] });
  // The draft stays text, in which 2.0 is not 2.
  const body = document === undefined ? fields : `${fields.slice(0, -1)},"document":${document}}`;
  // Without the signal: a replay that has begun is to be ended below.
  let replay = await manage.call(`/services/${encodeURIComponent(service)}/replays`, { method: 'POST', body });
  const path = `/replays/${replay.id}`;
  try {
    while (!replay.done) {
      onProgress?.(replay);
      replay = await manage.call(path, { signal });
    }
  } finally {
    await manage.call(path, { method: 'DELETE', timeout: 2000 }).catch(() => {}); // Or the host ends it once nobody asks for it.
  }
  if (replay.error) throw new SighostError('internal', `the replay has failed: ${replay.error}`);
  return replay;
}

/** @param {number | Date | string | undefined} time */
function timeText(time) {
  return time === undefined || typeof time === 'string' ? time : String(Math.floor(Number(time)));
}
