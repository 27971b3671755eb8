// Hooks that let Node import the console's files as the module serves them.
const STATIC = '/plugins/sig-console/static/';

export function resolve(specifier, context, next) {
  const served = specifier.startsWith('.') && new URL(specifier, context.parentURL).href;
  return next(served ? served.replace(`${STATIC}js/src/`, '/sdk/js/src/') : specifier, context);
}

export const load = (url, context, next) => next(url, url.includes(STATIC) ? { ...context, format: 'module' } : context);
