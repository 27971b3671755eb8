/** Returns numbers and choices that a seed repeats. */
export function randomness(seed) {
  let state = (seed % 2147483646) + 1;
  const below = (n) => {
    state = (state * 48271) % 2147483647;
    return Math.floor(state / 7) % n;
  };
  return { below, pick: (items) => items[below(items.length)] };
}
