const FIRST_CEILING = 500;
const LAST_CEILING = 5000;

/** Spreads retries at random below a ceiling that doubles, so that clients do not return together. */
export class Backoff {
  #ceiling = FIRST_CEILING;

  /** Returns the milliseconds to wait before the next try. */
  next() {
    const delay = Math.random() * this.#ceiling;
    this.#ceiling = Math.min(2 * this.#ceiling, LAST_CEILING);
    return delay;
  }

  reset() {
    this.#ceiling = FIRST_CEILING;
  }
}

/**
 * Waits, but no longer than until the signal aborts.
 * @param {number} delay
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function sleep(delay, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : delay);
    signal.addEventListener('abort', wake);
  });
}
