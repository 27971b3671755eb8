// The parts of the page that need no host, at their limits. They run in the browser, on the files as they are served.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { visit, wholeFile } from './browser.js';
import { Host } from './host.js';

const host = await Host.start(wholeFile, {});
const page = await visit(wholeFile, `${host.url}/ui/`);
await page.evaluate(() => {
  let seed = 1;
  window.below = (n) => {
    seed = (seed * 48271) % 2147483647;
    return seed % n;
  };
});

test('an hour of signals and gaps leaves a recording that is bounded in count and bytes', async () => {
  const sizes = await page.evaluate(async () => {
    const { Recording } = await import('./store/recording.js');
    const [small, large] = [new Recording(), new Recording()];
    for (let t = 0; t < 3_600_000; t += 10) {
      small.addSignal({ t, type: 'int', json: '1' }, 1);
      if (t % 100 === 0) small.addGap({ kind: 'lost', count: 1, exact: true, from: t, to: t, era: 1 });
    }
    const json = 'x'.repeat(60_000);
    for (let t = 0; t < 1000; t++) large.addSignal({ t, type: 'map', json }, { [`field${t}`]: t });
    const buckets = small.series.get('');
    return { entries: small.entries.length, gaps: small.gaps.length, buckets: buckets.length, from: buckets[0].from, large: large.entries.length, fields: large.series.size };
  });
  assert.ok(sizes.entries <= 60_000 && sizes.gaps <= 12_000 && sizes.buckets <= 36_000 && sizes.from <= 3_300_000, JSON.stringify(sizes));
  assert.ok(sizes.large < 90 && sizes.fields === 8, JSON.stringify(sizes));
});

test('columns keep every extreme, and between samples hold only a value that was sent', async () => {
  const faults = await page.evaluate(async () => {
    const { Recording } = await import('./store/recording.js');
    const { gridOf, lineOf } = await import('./store/columns.js');
    const found = [];
    for (let round = 0; round < 300; round++) {
      const recording = new Recording();
      const samples = [];
      for (let t = 1000; t < 9000; t += window.below(10) === 0 ? window.below(3000) : window.below(20)) samples.push({ t, value: window.below(1000) });
      for (const { t, value } of samples) recording.addSignal({ t, type: 'int', json: '' }, value);
      const grid = gridOf(0, 10_000, 50 + window.below(900));
      const line = lineOf('', recording.series.get(''), [], grid);
      const values = samples.map(({ value }) => value);
      const drawn = (list) => list.filter((value) => value !== null);
      if (Math.min(...drawn(line.min)) !== Math.min(...values) || Math.max(...drawn(line.max)) !== Math.max(...values)) found.push(`extremes in ${round}`);
      if (line.count.reduce((a, b) => a + b) !== samples.length) found.push(`count in ${round}`);
      line.mean.forEach((level, column) => {
        const before = samples.findLast(({ t }) => t < grid.from + column * grid.step + 10);
        const near = samples.findLast(({ t }) => t < grid.from + column * grid.step);
        if (line.count[column] === 0 && ![before, near].some((sample) => (sample?.value ?? null) === level) && before === near) found.push(`level in ${round}`);
      });
    }
    return found;
  });
  assert.deepEqual(faults, []);
});

test('a readout cuts only the digits of a calculation, and shows that it did', async () => {
  const cases = {
    '123456.7': '123456.7', '9007199254740993': '9007199254740993', '2.0': '2.0', '0.000012345678': '0.000012345678', '1.5e+300': '1.5e+300',
    '63.25238917349871': '63.2523…', '-0.00012345678901234': '-0.000123456…', '123456789.99999999': '123456789.99…', '1.2345678901234567e-9': '1.23456…e-9',
  };
  const shown = await page.evaluate(async (texts) => texts.map((await import('./common/format.js')).shortenNumber), Object.keys(cases));
  assert.deepEqual(shown, Object.values(cases));
});

test('a chart draws any range of numbers, with labels that differ', async () => {
  const ranges = [[0, 0], [5, 5], [-1, 1], [0.1, 0.1 + 2e-17], [1e-9, 3e-9], [2 ** 53, 2 ** 53 + 2], [-1.7e308, 1.7e308], [0, 5e-324], [1e15, 1e15 + 5000], [1e40, 3e40], [99.99, 100.01]];
  const results = await page.evaluate(async (ranges) => {
    const { Plot } = await import('./cards/plot.js');
    const { prototype } = CanvasRenderingContext2D;
    const { fillText } = prototype;
    let labels = [];
    let heights;
    let range;
    prototype.fillText = function (text) {
      if (this.textAlign === 'right' && text !== '') labels.push(text);
    };
    const plot = new Plot('', { time: false, draw: (_, { y }) => (heights = range.map(y)) });
    Object.assign(plot.element.style, { position: 'fixed', width: '400px', height: '200px' });
    document.body.append(plot.element);
    const all = [];
    for (range of ranges) {
      plot.redraw([0, 1], ...range);
      await Promise.resolve();
      labels = [];
      plot.redraw([0, 1], ...range);
      all.push({ labels, heights });
      labels = [];
    }
    prototype.fillText = fillText;
    return all;
  }, ranges);
  results.forEach(({ labels, heights }, i) => {
    const sound = labels.length >= 1 && new Set(labels).size === labels.length && heights.every((y) => y >= 0 && y <= 200);
    assert.ok(sound, `${ranges[i]}: labels ${labels}, heights ${heights}`);
  });
});

test('random graphs are laid out without overlap, also around instances that have a place', async () => {
  const faults = await page.evaluate(async () => {
    const { extentOf, layOut, place } = await import('./service/layout.js');
    const found = [];
    for (let round = 0; round < 100; round++) {
      const sizes = Array.from({ length: 1 + window.below(12) }, (_, i) => ({ name: `n${i}`, width: 150 + window.below(200), height: 68 + window.below(60) }));
      const end = () => ({ instance: `n${window.below(sizes.length)}`, terminal: 'a' });
      const links = Array.from({ length: window.below(16) }, () => ({ from: end(), to: end() }));
      const layout = place(layOut(sizes, links), new Map(round % 2 ? [['n0', [window.below(600) - 100, window.below(300) - 100]]] : []));
      const { width, height } = extentOf(layout);
      const boxes = [...layout.boxes.values()];
      const apart = (a, b) => a.x + a.width <= b.x || b.x + b.width <= a.x || a.y + a.height <= b.y || b.y + b.height <= a.y;
      const inside = (box) => box.x >= 0 && box.y >= 0 && box.x + box.width <= width && box.y + box.height <= height;
      if (boxes.length !== sizes.length || !boxes.every((a, i) => inside(a) && boxes.slice(0, i).every((b) => apart(a, b)))) found.push(round);
    }
    return found;
  });
  assert.deepEqual(faults, []);
});

test("a merge keeps each of their changes, or reports it as a conflict", async () => {
  const faults = await page.evaluate(async () => {
    const { getIn, isMap, same, setIn } = await import('./common/json.js');
    const { differences, merge } = await import('./editor/merge.js');
    const names = ['a', 'b', '__proto__', 'constructor'];
    const pick = () => names[window.below(names.length)];
    function edited(doc) {
      const change = window.below(4) === 0 ? [[pick()], undefined] : [[pick(), pick()], window.below(3) || undefined];
      return window.below(5) === 0 ? doc : edited(setIn(doc, ...change));
    }
    const found = [];
    for (let round = 0; round < 2000; round++) {
      const base = edited({});
      const [mine, theirs] = [edited(base), edited(base)];
      const conflicts = [];
      const merged = merge(base, mine, theirs, (path, value) => conflicts.push({ path }) && value);
      const reported = (path) => conflicts.some((conflict) => conflict.path.every((name, i) => name === path[i]));
      // A map that both have added has the entries of both.
      const byEntry = (change) => (!change.before && isMap(change.after) && isMap(getIn(merged, change.path)) ? differences({}, change.after, change.path) : [change]);
      for (const side of [mine, theirs]) {
        const lost = differences(base, side).flatMap(byEntry).filter(({ path, after }) => !same(getIn(merged, path), after) && !reported(path));
        if (lost.length > 0) found.push(JSON.stringify({ base, mine, theirs, merged }));
      }
    }
    return found.slice(0, 3);
  });
  assert.deepEqual(faults, []);
});

test('any fragment gives a view that its own link gives again', async () => {
  const faults = await page.evaluate(async () => {
    const views = await import('./common/view.js');
    const pieces = ['watch=', 'watch=a/b', 'span=', 'to=', 'service=', '&', '&', ',', ';', ';key=', ';hide=', ';color=', ';as=list', '=', '%', '%25', '%2C', '%26', '+', ' ', 'a/b', ':in', '-1', '1e99', '7', '2027-01-01', 'é', '#'];
    const found = [];
    for (let round = 0; round < 5000; round++) {
      const fragment = `#${Array.from({ length: window.below(12) }, () => pieces[window.below(pieces.length)]).join('')}`;
      const first = views.parseView(fragment);
      if (JSON.stringify(views.parseView(views.linkTo(first))) !== JSON.stringify(first)) found.push(fragment);
    }
    return found;
  });
  assert.deepEqual(faults, []);
});
