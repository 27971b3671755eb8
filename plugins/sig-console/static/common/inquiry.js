// Nothing counts as known because no bad news has come. It is known while the host keeps confirming it.

/** An answer counts for this long from when it was asked for. It bounds how long a silence passes for well. */
export const LEASE_MS = 4000;
const TIMEOUT_MS = 6000;

/**
 * A question that is put to the host again and again.
 * @template Answer
 */
export class Inquiry {
  /** @type {Answer | undefined} The last one. It stays when it is no longer current. */
  answer;
  /** The question that the answer is to. */
  answered = '';
  /** @type {unknown} Why the last try failed, if it did. */
  error;
  /** Milliseconds from one try to the next. */
  interval;

  /** @type {string | undefined} */
  #question;
  #ask;
  #onChange;
  /** By both clocks, since the steady one may stand still while the machine sleeps. */
  #asked = { steady: -Infinity, wall: -Infinity };
  #asking = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #next;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #lapse;

  /**
   * @param {(question: string, options: { signal: AbortSignal, timeout: number }) => Promise<Answer>} ask
   * @param {() => void} onChange Called after each try, and when the answer ceases to be current.
   * @param {number} [interval]
   */
  constructor(ask, onChange, interval = 1000) {
    this.#ask = ask;
    this.#onChange = onChange;
    this.interval = interval;
  }

  get current() {
    return this.#question !== undefined && this.error === undefined && this.#age() < LEASE_MS;
  }

  /** Whether it has had no answer yet, nor failed. */
  get pending() {
    return this.answer === undefined && this.error === undefined;
  }

  /** @param {string | undefined} question Undefined ends the asking. */
  follow(question) {
    if (question === this.#question) return;
    this.#question = question;
    void this.refresh();
  }

  /** Asks now. Only the newest try counts. */
  async refresh() {
    clearTimeout(this.#next);
    this.#asking.abort();
    this.#asking = new AbortController();
    const { signal } = this.#asking;
    const question = this.#question;
    if (question === undefined) return;
    const asked = { steady: performance.now(), wall: Date.now() };
    const [outcome] = await Promise.allSettled([this.#ask(question, { signal, timeout: TIMEOUT_MS })]);
    if (signal.aborted) return;

    this.#next = setTimeout(() => this.refresh(), asked.steady + this.interval - performance.now());
    this.error = outcome.status === 'rejected' ? outcome.reason : undefined;
    if (outcome.status === 'fulfilled') {
      this.answer = outcome.value;
      this.answered = question;
      this.#asked = asked;
      clearTimeout(this.#lapse);
      this.#lapse = setTimeout(this.#onChange, LEASE_MS - this.#age() + 10);
    }
    this.#onChange();
  }

  #age() {
    return Math.max(performance.now() - this.#asked.steady, Date.now() - this.#asked.wall);
  }
}
