// Draws the profile in the page's data. Names only ever become textContent.
// @ts-check
'use strict';

/**
 * A place is a function, a file and a line. A node is the distance back to its
 * caller's node, and a place. A sample is a node, a thread, a weight and the
 * baseline's weight. Functions are numbered in order of name.
 * @type {{program: string, event: string, unit: string, quantity: number,
 *         unitSize: number, total: string, notes: string[],
 *         isDifference: boolean, names: string[], kinds: number[],
 *         files: string[], places: number[], nodes: number[], samples:
 * number[], threadNames: string[], threadIds: number[]}}
 */
const data = JSON.parse(byId('data').textContent ?? '');
const KINDS = ['native', 'generated', 'cut-off', 'kernel'];
const QUANTITIES = ['count', 'time', 'bytes', 'unknown'];
const ROW_HEIGHT = 18;
const MIN_PIXELS = 0.5;
const MAX_ROWS = 200;
const ROOT = -1;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

const nodeCount = data.nodes.length / 2;
const callerOf = Int32Array.from(
    {length: nodeCount}, (_, node) => node - data.nodes[2 * node]);
const functionOf = callerOf.map(
    (_, node) => node === 0 ? ROOT : data.places[3 * data.nodes[2 * node + 1]]);
// The callees of a node are a list, which ends in 0.
const firstCallee = new Int32Array(nodeCount);
const nextCallee = new Int32Array(nodeCount);
for (let node = 1; node < nodeCount; ++node) {
  nextCallee[node] = firstCallee[callerOf[node]];
  firstCallee[callerOf[node]] = node;
}

/** @typedef {{self: Float64Array, total: Float64Array}} Weights */

/**
 * @param {number} field  Of a sample.
 * @param {(thread: number) => boolean} isChosen
 * @returns {Weights} By node.
 */
function weighNodes(field, isChosen) {
  const self = new Float64Array(nodeCount);
  for (let i = 0; i < data.samples.length; i += 4) {
    if (isChosen(data.samples[i + 1]))
      self[data.samples[i]] += data.samples[i + field];
  }
  const total = self.slice();
  for (let node = nodeCount - 1; node > 0; --node)
    total[callerOf[node]] += total[node];
  return {self, total};
}

let weights = weighNodes(2, () => true);
let baseline = weighNodes(3, () => true);

const isInverted = () => byId('view').value === 'inverted';

// A box of the graph. Only those that are looked at work their children out.
class Frame {
  /** @param {number} id  Of its function. @param {Frame | null} parent */
  constructor(id, parent) {
    this.id = id;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** @type {number[]} */
    this.nodes = [];
    /**
     * @type {number[]} If inverted, the leaf from which each node was reached.
     */
    this.leaves = [];
    this.total = 0;
    this.baseline = 0;
    /** @type {Frame[] | null} */
    this.knownChildren = null;
  }

  get name() {
    return data.names[this.id] ?? 'all';
  }
  get kind() {
    return KINDS[data.kinds[this.id]] ?? 'root';
  }

  /** @param {number} index  Into `nodes`. */
  weightAt(index) {
    return this.leaves.length > 0 ? weights.self[this.leaves[index]] :
                                    weights.total[this.nodes[index]];
  }

  /** @returns {Frame[]} */
  get children() {
    if (this.knownChildren) return this.knownChildren;
    /** @type {Map<number, Frame>} */
    const found = new Map();
    /** @param {number} node @param {number} leaf  0 unless inverted. */
    const add = (node, leaf) => {
      const now = leaf ? weights.self[leaf] : weights.total[node];
      const before = leaf ? baseline.self[leaf] : baseline.total[node];
      if (node === 0 || now + before === 0) return;
      let child = found.get(functionOf[node]);
      if (!child)
        found.set(functionOf[node], child = new Frame(functionOf[node], this));
      child.nodes.push(node);
      if (leaf) child.leaves.push(leaf);
      child.total += now;
      child.baseline += before;
    };
    if (!isInverted()) {
      for (const node of this.nodes) {
        for (let callee = firstCallee[node]; callee;
             callee = nextCallee[callee])
          add(callee, 0);
      }
    } else if (this.parent) {
      this.nodes.forEach((node, i) => add(callerOf[node], this.leaves[i]));
    } else {
      for (let node = 1; node < nodeCount; ++node) add(node, node);
    }
    this.knownChildren = [...found.values()].sort(
        isInverted() ? (a, b) => b.total - a.total : (a, b) => a.id - b.id);
    return this.knownChildren;
  }

  /** @returns {string[]} The heaviest few. */
  describeLines() {
    /** @type {Map<string, number>} */
    const lines = new Map();
    this.nodes.forEach((node, i) => {
      const place = 3 * data.nodes[2 * node + 1];
      if (node === 0 || data.places[place + 2] === 0) return;
      const text =
          `${data.files[data.places[place + 1]]}:${data.places[place + 2]}`;
      lines.set(text, (lines.get(text) ?? 0) + this.weightAt(i));
    });
    return [...lines]
        .sort((a, b) => b[1] - a[1])
        .slice(0, 5)
        .map(([text, weight]) => `${percent(weight)} at ${text}`);
  }
}

function makeRoot() {
  return Object.assign(
      new Frame(ROOT, null),
      {nodes: [0], total: weights.total[0], baseline: baseline.total[0]});
}

let root = makeRoot();
let zoomed = root;
/** @type {Map<EventTarget | null, Frame>} */
const frameOf = new Map();
/** @type {boolean[]} By function. Empty if there is no search. */
let matches = [];
let sortedBy = 'self';

/** @param {number} ns */
function describeTime(ns) {
  if (ns >= 1e9) return `${(ns / 1e9).toFixed(2)} s`;
  if (ns >= 1e5 || ns === 0) return `${(ns / 1e6).toFixed(1)} ms`;
  return ns >= 1e3 ? `${(ns / 1e3).toFixed(1)} us` : `${ns} ns`;
}

/** @param {number} bytes */
function describeBytes(bytes) {
  const names = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  let step = 0;
  for (; bytes >= 1024 && step + 1 < names.length; ++step) bytes /= 1024;
  return `${bytes.toFixed(step === 0 ? 0 : 2)} ${names[step]}`;
}

/** @param {number} weight */
function amount(weight) {
  const quantity = QUANTITIES[data.quantity];
  const size = weight * data.unitSize;
  if (quantity === 'time') return describeTime(size);
  if (quantity === 'bytes') return describeBytes(size);
  const number = size.toLocaleString('en', {maximumSignificantDigits: 15});
  return `${number} ${quantity === 'count' ? data.event : data.unit}`;
}

/** @param {number} weight */
function percent(weight) {
  return `${((100 * weight) / (root.total || 1)).toFixed(1)}%`;
}

/** @param {number} change */
function signedAmount(change) {
  return `${change < 0 ? '-' : '+'}${amount(Math.abs(change))}`;
}

/** @param {string} name  The same name gets the same colour everywhere. */
function shadeOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; ++i)
    hash = (hash * 31 + name.charCodeAt(i)) % 997;
  return hash / 997;
}

/** @param {Frame} frame @param {number} left @param {number} width  Of 1. */
function makeBox(frame, left, width) {
  const box = document.createElement('div');
  const change = (frame.total - frame.baseline) /
      (Math.max(frame.total, frame.baseline) || 1);
  box.className = `frame ${
  !data.isDifference               ? frame.kind :
      change<0 ? 'less' : change>0 ? 'more' :
                                     'root'}`;
  box.classList.toggle('outer', frame.depth < zoomed.depth);
  box.classList.toggle('match', matches[frame.id] ?? false);
  box.style.cssText =
      `left:${100 * left}%;width:${100 * width}%;${
          isInverted() ? 'top' : 'bottom'}:${frame.depth * ROW_HEIGHT}px;` +
      `--shade:${shadeOf(frame.name)};--change:${Math.abs(change)}`;
  // Laying out text takes most of the time.
  if (width * window.innerWidth > 12) box.textContent = frame.name;
  frameOf.set(box, frame);
  return box;
}

function drawGraph() {
  const graph = byId('graph');
  const boxes = document.createDocumentFragment();
  const narrowest = MIN_PIXELS / graph.clientWidth;
  let deepest = 0;
  frameOf.clear();
  for (let outer = zoomed.parent; outer; outer = outer.parent)
    boxes.append(makeBox(outer, 0, 1));
  const pending = [{frame: zoomed, left: 0}];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const width =
        next.frame === zoomed ? 1 : next.frame.total / (zoomed.total || 1);
    if (width < narrowest) continue;
    boxes.append(makeBox(next.frame, next.left, width));
    deepest = Math.max(deepest, next.frame.depth);
    let left = next.left;
    for (const frame of next.frame.children) {
      pending.push({frame, left});
      left += frame.total / zoomed.total;
    }
  }
  graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
  graph.replaceChildren(boxes);
}

// A function that recurs counts once for each stack.
function weighFunctions() {
  const rows = data.names.map((_, id) => ({id, self: 0, total: 0, change: 0}));
  const active = new Int32Array(rows.length);
  for (let node = firstCallee[0]; node;) {
    const row = rows[functionOf[node]];
    row.self += weights.self[node];
    if (active[row.id]++ === 0) {
      row.total += weights.total[node];
      row.change += weights.total[node] - baseline.total[node];
    }
    let next = firstCallee[node];
    for (; !next && node; node = callerOf[node]) {
      --active[functionOf[node]];
      next = nextCallee[node];
    }
    node = next;
  }
  return rows.filter((row) => row.total !== 0 || row.change !== 0);
}

function drawTable() {
  const key = /** @type {'self' | 'total' | 'change'} */ (sortedBy);
  const rows = weighFunctions().filter((row) => matches[row.id] ?? true);
  rows.sort((a, b) => Math.abs(b[key]) - Math.abs(a[key]) || b.total - a.total);
  byId('rows').replaceChildren(...rows.slice(0, MAX_ROWS).map((row) => {
    const line = document.createElement('tr');
    for (const text
             of [percent(row.self), percent(row.total),
                 ...data.isDifference ? [signedAmount(row.change)] : [],
                 data.names[row.id]])
      line.insertCell().textContent = text;
    line.addEventListener('click', () => {
      byId('search').value =
          `^${data.names[row.id].replace(/[^\w ]/g, '\\$&')}$`;
      byId('view').value = 'flames';
      showAnew();
    });
    return line;
  }));
  for (const id of ['self', 'total', 'change'])
    byId(id).ariaSort = id === key ? 'descending' : null;
}

function draw() {
  const showsTable = byId('view').value === 'table';
  byId('table').hidden = !showsTable;
  byId('graph').hidden = showsTable;
  byId('reset').disabled = zoomed === root;
  if (showsTable)
    drawTable();
  else
    drawGraph();
}

/** @param {Frame} frame */
function zoomTo(frame) {
  zoomed = frame;
  draw();
  const outerHeight = Math.max(0, frame.depth - 3) * ROW_HEIGHT;
  window.scrollTo(
      0,
      byId('view').value === 'flames' ?
          document.body.scrollHeight - window.innerHeight - outerHeight + 16 :
          outerHeight);
}

/**
 * @param {string} wanted  It is plain text too, since names are full of
 *     brackets.
 */
function matcherOf(wanted) {
  let pattern = /(?!)/;
  try {
    pattern = new RegExp(wanted, 'i');
  } catch {
    // Then it is only that.
  }
  return (/** @type {string} */ name) =>
             name.toLowerCase().includes(wanted.toLowerCase()) ||
      pattern.test(name);
}

// A match inside a match is counted once.
function findMatches() {
  const wanted = byId('search').value;
  matches = wanted === '' ? [] : data.names.map(matcherOf(wanted));
  const isInMatch = new Uint8Array(nodeCount);
  let weight = 0;
  for (let node = 1; node < nodeCount && wanted !== ''; ++node) {
    isInMatch[node] =
        isInMatch[callerOf[node]] || Number(matches[functionOf[node]]);
    if (isInMatch[node]) weight += weights.self[node];
  }
  byId('matched').textContent = wanted === '' ? '' : `${percent(weight)} match`;
}

function showAnew() {
  root = makeRoot();
  findMatches();
  zoomTo(root);
}

/** @param {Frame} frame */
function describe(frame) {
  const self = frame.nodes.reduce((sum, node) => sum + weights.self[node], 0);
  const remark = {
    generated: 'JIT code',
    kernel: 'In the kernel',
    'cut-off': 'The callers of these stacks are unknown.'
  }[frame.kind];
  return [
    frame.name, `total ${percent(frame.total)} (${amount(frame.total)})`,
    ...isInverted() ? [] : [`self ${percent(self)} (${amount(self)})`],
    ...data.isDifference ?
        [`${signedAmount(frame.total - frame.baseline)} from ${
            amount(frame.baseline)}`] :
        [],
    ...frame.describeLines(), ...remark ? [remark] : []
  ].join('\n');
}

/** @type {Frame | undefined} */
let described;

/** @param {MouseEvent} event */
function showTooltip(event) {
  const tooltip = byId('tooltip');
  const frame = frameOf.get(event.target);
  tooltip.hidden = !frame;
  if (!frame) return;
  if (frame !== described) tooltip.textContent = describe(frame);
  described = frame;
  tooltip.style.left = '0';
  const left = Math.min(
      event.clientX + 12, window.innerWidth - tooltip.offsetWidth - 20);
  const below = event.clientY + 18;
  const fits = below + tooltip.offsetHeight < window.innerHeight;
  tooltip.style.left = `${Math.max(0, left)}px`;
  tooltip.style.top =
      `${fits ? below : event.clientY - tooltip.offsetHeight - 8}px`;
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key === '/' && event.target !== byId('search')) {
    event.preventDefault();
    byId('search').focus();
  } else if (event.key === 'Escape') {
    byId('search').value = '';
    showAnew();
  }
}

// The heaviest threads, and the pools of those that share a name.
function offerThreads() {
  const totals = data.threadIds.map(() => 0);
  for (let i = 0; i < data.samples.length; i += 4)
    totals[data.samples[i + 1]] += data.samples[i + 2] + data.samples[i + 3];
  /** @type {Map<string, number[]>} */
  const pools = new Map();
  /** @type {[string, number[]][]} */
  const groups = [];
  data.threadNames.forEach((name, thread) => {
    if (totals[thread] === 0) return;
    groups.push([`${name || 'unnamed'} (${data.threadIds[thread]})`, [thread]]);
    if (!pools.has(name)) pools.set(name, []);
    pools.get(name)?.push(thread);
  });
  byId('thread').hidden = groups.length < 2;
  for (const [name, threads] of pools) {
    if (threads.length > 1 && pools.size > 1)
      groups.push(
          [`${name || 'unnamed'} (${threads.length} threads)`, threads]);
  }
  const choices =
      groups
          .map(
              ([label, threads]) => ({
                label,
                threads,
                weight: threads.reduce((sum, thread) => sum + totals[thread], 0)
              }))
          .sort((a, b) => b.weight - a.weight)
          .slice(0, MAX_ROWS);
  const all = root.total + root.baseline;
  choices.forEach(
      ({label, weight}, i) => byId('thread').append(new Option(
          `${label}: ${(100 * weight / all).toFixed(1)}%`, String(i))));
  byId('thread').addEventListener('change', () => {
    const chosen = new Set(
        choices[Number(byId('thread').value)]?.threads ?? totals.keys());
    weights = weighNodes(2, (thread) => chosen.has(thread));
    baseline = weighNodes(3, (thread) => chosen.has(thread));
    showAnew();
  });
}

const programName =
    data.program.slice(data.program.lastIndexOf('/') + 1) || 'Profile';
document.title = `${programName}: flame graph`;
byId('title').textContent = programName;
byId('summary').textContent = `${data.total}. Click a frame to zoom.`;
byId('notes').textContent = data.notes.join('\n');
byId('kinds').hidden = data.isDifference;
byId('changes').hidden = byId('change').hidden = !data.isDifference;
byId('graph').addEventListener(
    'click', (event) => zoomTo(frameOf.get(event.target) ?? zoomed));
byId('reset').addEventListener('click', () => zoomTo(root));
byId('view').addEventListener('change', showAnew);
byId('search').addEventListener('input', () => {
  findMatches();
  draw();
});
for (const id of ['self', 'total', 'change']) {
  byId(id).addEventListener('click', () => {
    sortedBy = id;
    draw();
  });
}
document.addEventListener('mousemove', showTooltip);
document.addEventListener('keydown', onKey);
window.addEventListener('resize', draw);
offerThreads();
showAnew();
