import { byID, setText } from '../common/dom.js';

/** @import { Host } from './host.js' */

/** Asks for a token while the host wants one. */
export class SignIn {
  #host;
  #dialog = /** @type {HTMLDialogElement} */ (byID('sign-in'));
  #input = /** @type {HTMLInputElement} */ (byID('token'));

  /** @param {Host} host */
  constructor(host) {
    this.#host = host;
    if (host.token) setText(byID('token-error'), 'The host does not accept that token.');
    this.#dialog.addEventListener('cancel', (event) => event.preventDefault());
    this.#dialog.addEventListener('submit', (event) => {
      event.preventDefault();
      const token = this.#input.value.trim();
      const flaw = flawOf(token);
      setText(byID('token-error'), flaw);
      if (!flaw) host.setToken(token);
    });
    byID('forget-token').addEventListener('click', () => host.setToken(undefined));
  }

  update() {
    const { needsToken, token, reachable } = this.#host;
    byID('forget-token').hidden = !token;
    if (needsToken && !this.#dialog.open) this.#dialog.showModal();
    if (reachable) this.#dialog.close();
  }
}

/** @param {string} token */
function flawOf(token) {
  if (token === '') return 'Paste a token.';
  if (/\s/.test(token)) return 'That is a whole line of the token file. The token is only its first word, before the role.';
  if (!/^[!-~]+$/.test(token)) return 'A token holds only visible ASCII characters, and this has another one.';
  return '';
}
