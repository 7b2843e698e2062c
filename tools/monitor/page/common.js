/* global Chart */
/* exported byId, element, fill, setText, paint, colourOf, lineStyle, percent, seconds, bytes, count, clock, figure */
/* exported lineLegend, showChart, onThemeChange */

const byId = id => document.getElementById(id);

// All text reaches the page through here or through a canvas, so a name is never read as markup.
function element(tag, attributes, ...children) {
  const isDrawn = ['g', 'path', 'circle', 'text', 'title'].includes(tag);
  const made = isDrawn ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const isSelected = node => getSelection().type === 'Range' && getSelection().containsNode(node, true);
const keyOf = node => (node.dataset ? node.dataset.key : undefined);

// Makes `old` like `wanted`, and touches only what differs. Text that the user has selected is left as it is.
function morph(old, wanted) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== wanted.data && !isSelected(old)) old.data = wanted.data;
    return;
  }
  if (old.isEqualNode(wanted)) return;
  for (const {name} of [...old.attributes]) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of wanted.attributes) old.setAttribute(name, value);
  fill(old, [...wanted.childNodes]);
}

// Gives `parent` these children. One with a data-key keeps its element when others come before it or go.
function fill(parent, children) {
  const keys = new Set(children.map(keyOf));
  for (const old of [...parent.childNodes]) if (!keys.has(keyOf(old))) old.remove();
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (old && old.nodeName === child.nodeName && keyOf(old) === keyOf(child)) morph(old, child);
    else parent.insertBefore(child, old || null);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

const setText = (id, text) => fill(byId(id), [document.createTextNode(text)]);

const paint = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Steps of the golden angle keep any number of neighbours apart.
const colourOf = agent => `hsl(${(210 + agent * 137.5) % 360}, 55%, 50%)`;

// Where series coincide, each later one is thinner and more broken, so that those beneath still show.
const DASHES = [[11, 4], [2, 3], [12, 4, 2, 4], [5, 5], [3, 7]];
const lineStyle = (index, series) => ({
  borderColor: colourOf(index),
  backgroundColor: colourOf(index),
  borderDash: index === 0 ? [] : DASHES[(index - 1) % DASHES.length],
  borderWidth: series > 1 && series <= 8 ? 3.5 - 2 * index / (series - 1) : 1.5,
  order: -index,
});
const lineLegend = () => ({reverse: true, labels: {boxWidth: 22, boxHeight: 0, padding: 8}});

const figure = value => String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
const percent = fraction => `${(100 * fraction).toFixed(1)}%`;
const count = (number, noun) => `${number} ${noun}${number === 1 ? '' : 's'}`;

// With the date, unless it is today.
function clock(time) {
  const date = new Date(time * 1000);
  const day = date.toDateString() === new Date().toDateString() ? '' : `${date.toLocaleDateString()} `;
  return day + date.toLocaleTimeString([], {hourCycle: 'h23'});
}

function seconds(time) {
  if (time === 0) return '0 s';
  const [factor, unit] = [[1, 's'], [1e3, 'ms']].find(([scale]) => time * scale >= 1) || [1e6, '\u00b5s'];
  return `${Number((time * factor).toPrecision(3))} ${unit}`;
}

function bytes(size) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const step = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), units.length - 1);
  return `${(size / 1024 ** step).toFixed(step > 0 ? 1 : 0)} ${units[step]}`;
}

const charts = new Map();
const hasCharts = typeof Chart !== 'undefined';

// Draws a chart on the canvas with this id. `describe` gives its type and options, and `adjust` may change the options
// to suit the data. Drawing only on a change keeps tooltips, and series that the user has hidden stay so.
function showChart(id, describe, data, adjust = () => {}) {
  if (!hasCharts) {
    if (byId(id)) byId(id).replaceWith('There is no chart, because this prorata was built without Chart.js.');
    return;
  }
  if (!charts.has(id)) charts.set(id, {chart: new Chart(byId(id), describe())});
  const shown = charts.get(id);
  const text = JSON.stringify(data);
  if (shown.text === text) return;
  const {chart} = shown;
  const hidden = chart.data.datasets.filter((_, index) => !chart.isDatasetVisible(index)).map(series => series.label);
  for (const series of data.datasets) series.hidden = hidden.includes(series.label);
  shown.text = text;
  chart.data = data;
  adjust(chart.options);
  chart.update();
}

function takeTheme() {
  if (!hasCharts) return;
  Chart.defaults.color = paint('faint');
  Chart.defaults.borderColor = paint('rule');
}

// A chart copies the colours when it is made, so all are made anew.
function onThemeChange(redraw) {
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => {
    for (const {chart} of charts.values()) chart.destroy();
    charts.clear();
    takeTheme();
    redraw();
  });
}

if (hasCharts) {
  Chart.defaults.animation = false;
  Chart.defaults.maintainAspectRatio = false;
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.plugins.legend.labels.boxWidth = 12;
}
takeTheme();
