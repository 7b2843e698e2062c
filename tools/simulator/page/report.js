/* global Chart, byId, element, paint, colourOf */

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = paint('faint');
Chart.defaults.borderColor = paint('rule');

const report = JSON.parse(byId('data').textContent);
const [heading, ...results] = report.table;
const row = (tag, cells) => element('tr', {}, ...cells.map(cell => element(tag, {}, cell)));

document.title = byId('title').textContent = report.title;
byId('heading').append(row('th', heading));
byId('results').append(...results.map(cells => row('td', cells)));
byId('remarks').append(...report.remarks.map(remark => element('p', {class: 'caption'}, remark)));

for (const plot of report.plots) {
  const caption = `${plot.title ? `${plot.title}: ` : ''}${plot.y} by ${plot.x}`;
  const canvas = element('canvas', {role: 'img', 'aria-label': caption});
  byId('plots').append(element('section', {}, element('h2', {}, caption), element('div', {class: 'chart'}, canvas)));
  const isByCase = plot.x === 'case';
  const axis = (text, isLog) => ({type: isLog ? 'logarithmic' : 'linear', title: {display: true, text}});
  new Chart(canvas, {
    type: 'line',
    data: {datasets: plot.series.map((series, index) => ({
      label: series.name,
      data: series.points.map(([x, y]) => ({x, y})),
      borderColor: colourOf(index),
      backgroundColor: colourOf(index),
    }))},
    options: {
      interaction: {mode: 'nearest', intersect: false},
      elements: {point: {radius: isByCase ? 3 : 0}, line: {borderWidth: 1.5}},
      scales: {x: isByCase ? {type: 'category'} : axis(plot.x, plot.log_x), y: axis(plot.y, plot.log)},
      plugins: {legend: {display: plot.series.length > 1 && plot.series.length <= 12, labels: {boxWidth: 12}}},
    },
  });
}
