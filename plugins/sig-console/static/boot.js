// This plain script runs before the page's modules, and also if they do not.

/** If one of the page's files does not arrive, none of its modules runs. The page then says so and loads again. */
function loadAgain() {
  const notice = document.getElementById('origin');
  if (notice) notice.textContent = 'A file of this page did not arrive; trying again.';
  // A reload while the host is away would end on the browser's own error page, which never recovers.
  setInterval(() => fetch(location.pathname).then(({ ok }) => ok && location.reload(), () => {}), 3000);
}

addEventListener('filemissing', loadAgain);
addEventListener('error', ({ target }) => {
  const isFile = target instanceof HTMLScriptElement || (target instanceof HTMLLinkElement && target.rel === 'stylesheet');
  if (isFile) loadAgain();
}, { capture: true });

// A link to a service or a card needs the workshop at once, so it loads beside the rest. app.js reports a failure.
if (/[#&](service|watch|alarm)=/.test(location.hash)) import('./workshop.js').catch(() => {});
