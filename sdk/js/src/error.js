/** A refusal by the host, or a failure to reach it. */
export class SighostError extends Error {
  /**
   * @param {string} code The host's error code, such as `not_found`, or `unreachable`.
   * @param {string} message
   * @param {{ status?: number, field?: string, cause?: unknown }} [details]
   */
  constructor(code, message, { status = 0, field, cause } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.name = 'SighostError';
    this.code = code;
    /** The HTTP status, or 0 if there was none. */
    this.status = status;
    /** The part of a document that was refused, such as `attr_value.end`. */
    this.field = field;
  }

  /** Whether asking again later may succeed. */
  get passing() {
    return this.code === 'unreachable' || this.status >= 500 || this.status === 408 || this.status === 429;
  }
}
