/**
 * @typedef {object} RequestOptions
 * @property {string} [method]
 * @property {string} [body] JSON.
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {number} [timeout] Milliseconds.
 */
/** An answer, read to its end. */
export class Answer {
    /**
     * @param {Response} response
     * @param {string} text
     */
    constructor(response: Response, text: string);
    status: number;
    headers: Headers;
    text: string;
    /** Returns the body, or throws the error that the answer stands for. */
    json(): any;
}
/** A host's address, and the token to show it. */
export class Endpoint {
    /**
     * @param {string | URL} url
     * @param {{ token?: string, fetch?: typeof fetch }} options
     */
    constructor(url: string | URL, { token, fetch: fetcher }: {
        token?: string;
        fetch?: typeof fetch;
    });
    base: string;
    token: string | undefined;
    /**
     * Makes one request, and follows its redirects. It throws only if there is no answer.
     * @param {string} path
     * @param {RequestOptions} [options]
     */
    request(path: string, { method, body, headers, signal, timeout }?: RequestOptions): Promise<Answer>;
    /**
     * Makes a GET request whose body is read as it arrives. The time-out is for each wait.
     * @param {string} path
     * @param {{ signal?: AbortSignal, timeout: number }} options
     */
    stream(path: string, { signal, timeout }: {
        signal?: AbortSignal;
        timeout: number;
    }): Promise<{
        response: Response;
        chunks: AsyncGenerator<Uint8Array<ArrayBuffer>, void, unknown>;
    }>;
    #private;
}
export type RequestOptions = {
    method?: string | undefined;
    /**
     * JSON.
     */
    body?: string | undefined;
    headers?: Record<string, string> | undefined;
    signal?: AbortSignal | undefined;
    /**
     * Milliseconds.
     */
    timeout?: number | undefined;
};
