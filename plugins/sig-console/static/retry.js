// If one of the page's files does not arrive, none of its modules runs. This plain script then says so and loads the page again.

addEventListener('error', ({ target }) => {
  const isFile = target instanceof HTMLScriptElement || (target instanceof HTMLLinkElement && target.rel === 'stylesheet');
  if (!isFile) return;
  const notice = document.getElementById('origin');
  if (notice) notice.textContent = 'A file of this page did not arrive; trying again.';
  // A reload while the host is away would end on the browser's own error page, which never recovers.
  setInterval(() => fetch(location.pathname).then(({ ok }) => ok && location.reload(), () => {}), 3000);
}, { capture: true });
