/** A refusal by the host, or a failure to reach it. */
export class SighostError extends Error {
    /**
     * @param {string} code The host's error code, such as `not_found`, or `unreachable`.
     * @param {string} message
     * @param {{ status?: number, field?: string, cause?: unknown }} [details]
     */
    constructor(code: string, message: string, { status, field, cause }?: {
        status?: number;
        field?: string;
        cause?: unknown;
    });
    code: string;
    /** The HTTP status, or 0 if there was none. */
    status: number;
    /** The part of a document that was refused, such as `attr_value.end`. */
    field: string | undefined;
    /** Whether asking again later may succeed. */
    get passing(): boolean;
}
