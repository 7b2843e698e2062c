/* exported byId, element, fill, paint, colourOf, percent, seconds, bytes, count, clock, shortName */

const byId = id => document.getElementById(id);

// All text reaches the page through here or through a canvas, so a name is never read as markup.
function element(tag, attributes, ...children) {
  const isDrawn = ['g', 'path', 'circle', 'text', 'title'].includes(tag);
  const made = isDrawn ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Leaves what has not changed in place, so that selections and tooltips last.
function fill(parent, children) {
  children.forEach((child, index) => {
    const old = parent.children[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastElementChild.remove();
}

const paint = name => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

// Steps of the golden angle keep any number of neighbours apart.
const colourOf = agent => `hsl(${(210 + agent * 137.5) % 360}, 55%, 50%)`;

const percent = fraction => `${(100 * fraction).toFixed(1)}%`;
const count = (number, noun) => `${number} ${noun}${number === 1 ? '' : 's'}`;
const clock = time => new Date(time * 1000).toLocaleTimeString([], {hourCycle: 'h23'});
const shortName = name => ([...name].length > 12 ? `${[...name].slice(0, 11).join('')}\u2026` : name);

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
