// Draws the profile in the page's data. Names only ever become textContent.
// @ts-check
'use strict';

/**
 * @typedef {{name: string, kind: string, parent: Frame | null, children:
 * Frame[], depth: number, self: number, total: number}} Frame
 * @type {{program: string, event: string, unit: string, quantity: number,
 *         unitSize: number, total: string, withoutStack: number,
 *         notes: string[], functions: [string, number][], nodes: number[]}}
 */
const data = JSON.parse(byId('data').textContent ?? '');
const KINDS = ['native', 'generated', 'cut-off'];
const QUANTITIES = ['count', 'time', 'bytes', 'unknown'];
const ROW_HEIGHT = 18;
const MIN_PIXELS = 0.5;

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLInputElement} */ (document.getElementById(id));
}

/** @returns {Frame[]} All frames, each before its children. */
function readFrames() {
  /** @type {Frame[]} */
  const frames = [
    {
      name: 'all',
      kind: 'root',
      parent: null,
      children: [],
      depth: 0,
      self: data.withoutStack,
      total: data.withoutStack
    },
  ];
  const path = [frames[0]];
  for (let i = 0; i < data.nodes.length; i += 3) {
    const [depth, index, self] = data.nodes.slice(i, i + 3);
    const [name, kind] = data.functions[index];
    const parent = path[depth];
    const frame = {
      name,
      kind: KINDS[kind],
      parent,
      children: [],
      depth: depth + 1,
      self,
      total: self
    };
    parent.children.push(frame);
    path[depth + 1] = frame;
    frames.push(frame);
  }
  for (const frame of frames.slice().reverse()) {
    if (frame.parent) frame.parent.total += frame.total;
  }
  return frames;
}

const root = readFrames()[0];
/** @type {Map<EventTarget | null, Frame>} */
const frameOf = new Map();
let zoomed = root;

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

/** @param {Frame} frame */
function matches(frame) {
  const wanted = byId('search').value.toLowerCase();
  return wanted !== '' && frame !== root &&
      frame.name.toLowerCase().includes(wanted);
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
  box.className = `frame ${frame.kind}`;
  box.classList.toggle('outer', frame.depth < zoomed.depth);
  box.classList.toggle('match', matches(frame));
  box.style.cssText = `left:${100 * left}%;width:${100 * width}%;bottom:${
      frame.depth * ROW_HEIGHT}px`;
  box.style.setProperty('--shade', String(shadeOf(frame.name)));
  box.textContent = frame.name;
  frameOf.set(box, frame);
  return box;
}

function draw() {
  const graph = byId('graph');
  const boxes = document.createDocumentFragment();
  const narrowest = MIN_PIXELS / graph.clientWidth;
  let deepest = 0;
  frameOf.clear();
  for (let outer = zoomed.parent; outer; outer = outer.parent)
    boxes.append(makeBox(outer, 0, 1));
  const pending = [{frame: zoomed, left: 0}];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const width = zoomed.total ? next.frame.total / zoomed.total : 1;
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
  byId('reset').disabled = zoomed === root;
}

/** @param {Frame} frame */
function zoomTo(frame) {
  zoomed = frame;
  draw();
  // The root is at the bottom.
  window.scrollTo(
      0,
      document.body.scrollHeight - window.innerHeight -
          Math.max(0, frame.depth - 3) * ROW_HEIGHT + 16);
}

// A match inside a match is counted once.
function search() {
  let weight = 0;
  const pending = [root];
  for (let frame = pending.pop(); frame; frame = pending.pop()) {
    if (matches(frame))
      weight += frame.total;
    else
      for (const child of frame.children) pending.push(child);
  }
  byId('matched').textContent =
      byId('search').value === '' ? '' : `${percent(weight)} match`;
  draw();
}

/** @param {MouseEvent} event */
function showTooltip(event) {
  const tooltip = byId('tooltip');
  const frame = frameOf.get(event.target);
  tooltip.hidden = !frame;
  if (!frame) return;
  const remark = {
    generated: '\nJIT code',
    'cut-off': '\nThe callers of these stacks are unknown.'
  }[frame.kind];
  tooltip.textContent =
      `${frame.name}\ntotal ${percent(frame.total)} (${amount(frame.total)})` +
      `\nself ${percent(frame.self)} (${amount(frame.self)})${remark ?? ''}`;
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
    search();
    zoomTo(root);
  }
}

const programName =
    data.program.slice(data.program.lastIndexOf('/') + 1) || 'Profile';
document.title = `${programName}: flame graph`;
byId('title').textContent = programName;
byId('summary').textContent = `${data.total}. Click a frame to zoom.`;
byId('notes').textContent = data.notes.join('\n');
byId('graph').addEventListener(
    'click', (event) => zoomTo(frameOf.get(event.target) ?? zoomed));
byId('reset').addEventListener('click', () => zoomTo(root));
byId('search').addEventListener('input', search);
document.addEventListener('mousemove', showTooltip);
document.addEventListener('keydown', onKey);
window.addEventListener('resize', draw);
zoomTo(root);
