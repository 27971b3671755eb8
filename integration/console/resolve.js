/** Has Node load the console's files as a browser does: as modules, with the JavaScript client beside them. */
export async function resolve(specifier, context, next) {
  const resolved = await next(specifier.replace(/^\.\/js\//, '../../../sdk/js/'), context);
  return resolved.url.includes('/sig-console/static/') ? { ...resolved, format: 'module' } : resolved;
}
