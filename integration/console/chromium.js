import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import WebSocket from 'ws';
import { until } from '../js/support.js';

export const flags = [
  '--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync',
  // The browser's own pages, which it would otherwise load with each window.
  '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI',
];

/**
 * Runs Chromium with nothing watching it but what a test asks for. Playwright has every request and
 * WebSocket frame reported to it, which under load costs more than the console does.
 */
export async function launchBare(t) {
  const profile = mkdtempSync(join(tmpdir(), 'sighost-chromium-'));
  const own = ['--headless', '--remote-debugging-port=0', `--user-data-dir=${profile}`, '--ignore-certificate-errors'];
  const child = spawn(process.env.CHROMIUM, [...flags, ...own, ...(process.getuid() === 0 ? ['--no-sandbox'] : [])], { stdio: ['ignore', 'ignore', 'pipe'] });
  const closed = once(child, 'close');
  process.once('SIGTERM', () => child.kill());
  t.after(async () => {
    child.kill();
    await closed;
    rmSync(profile, { recursive: true, maxRetries: 5 });
  });
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const socket = new WebSocket((await until(() => /listening on (ws:\S+)\s/.exec(log)))[1]);
  await once(socket, 'open');

  let lastID = 0;
  socket.on('message', (text) => {
    const { id, ...answer } = JSON.parse(text);
    socket.emit(`answer ${id}`, answer);
  });
  async function send(method, params, sessionId) {
    socket.send(JSON.stringify({ id: ++lastID, method, params, sessionId }));
    const [{ result, error }] = await once(socket, `answer ${lastID}`);
    if (error || result.exceptionDetails) throw new Error(JSON.stringify(error ?? result.exceptionDetails));
    return result;
  }

  return async function openWindow(url) {
    const { targetId } = await send('Target.createTarget', { url, newWindow: true, width: 1440, height: 1000 });
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    const page = {
      send: (method, params) => send(method, params, sessionId),
      async evaluate(code, argument) {
        const expression = `(${code})(${JSON.stringify(argument)})`;
        return (await page.send('Runtime.evaluate', { expression, awaitPromise: true, returnByValue: true })).result.value;
      },
    };
    await until(() => page.evaluate(() => location.pathname === '/ui/' && document.readyState === 'complete').catch(() => false));
    return page;
  };
}
