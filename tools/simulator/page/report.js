/* global byId, element, lineStyle, lineLegend, showChart, onThemeChange */

const MARKERS = ['circle', 'rect', 'triangle', 'rectRot', 'crossRot'];

const report = JSON.parse(byId('data').textContent);
const [heading, ...results] = report.table;
const row = (tag, cells) => element('tr', {}, ...cells.map(cell => element(tag, {}, cell)));

// Chart.js would round to three decimals, and so show a small error as 0.
const precise = value => (
  value !== 0 && Math.abs(value) < 1e-3 ? value.toExponential(2) : String(Number(value.toPrecision(4))));

function describe(plot) {
  const isByCase = plot.x === 'case';
  const axis = (text, isLog) => ({type: isLog ? 'logarithmic' : 'linear', title: {display: true, text}});
  return {
    type: 'line',
    options: {
      interaction: {mode: 'nearest', intersect: false},
      scales: {x: isByCase ? {type: 'category'} : axis(plot.x, plot.log_x), y: axis(plot.y, plot.log)},
      plugins: {
        legend: {...lineLegend(), display: plot.series.length > 1 && plot.series.length <= 12},
        tooltip: {callbacks: {
          title: ([{raw}]) => (isByCase ? raw.x : `${plot.x} ${precise(raw.x)}`),
          label: ({dataset, raw}) => `${dataset.label}: ${precise(raw.y)}`,
        }},
      },
    },
  };
}

function draw() {
  report.plots.forEach((plot, number) => showChart(`plot${number}`, () => describe(plot), {
    datasets: plot.series.map((series, index) => ({
      label: series.name,
      data: series.points.map(([x, y]) => ({x, y})),
      ...lineStyle(index, plot.series.length),
      backgroundColor: 'transparent',
      pointStyle: MARKERS[index % MARKERS.length],
      pointRadius: plot.x === 'case' || series.points.length === 1 ? 5 : 0,
      pointBorderWidth: 1.5,
    })),
  }));
}

document.title = byId('title').textContent = report.title;
byId('heading').append(row('th', heading));
byId('results').append(...results.map(cells => row('td', cells)));
for (const name of heading) byId('columns').append(element('dt', {}, name), element('dd', {}, report.columns[name]));
byId('remarks').append(...report.remarks.map(remark => element('p', {class: 'caption'}, remark)));
report.plots.forEach((plot, number) => {
  const caption = `${plot.title ? `${plot.title}: ` : ''}${plot.y} by ${plot.x}`;
  const canvas = element('canvas', {id: `plot${number}`, role: 'img', 'aria-label': caption});
  byId('plots').append(element('section', {}, element('h2', {}, caption), element('div', {class: 'chart'}, canvas)));
});
draw();
onThemeChange(draw);
