/* global setText, showChart, paint, lineStyle, lineLegend, percent, bytes, clock, figure */
/* global titled, LEGEND_ENTRIES_MAX */
/* exported drawLoad */

const TICK_SECONDS = [30, 60, 120, 300];

const age = time => (time % 60 === 0 ? `${-time / 60} min` : `${-time} s`);

// Each of the vertical `axes` has a function `format` that writes its values.
const chartByTime = axes => () => ({
  type: 'scatter',
  options: {
    showLine: true,
    interaction: {mode: 'nearest', intersect: false},
    elements: {point: {radius: 0}},
    scales: {
      x: {max: 0, ticks: {maxRotation: 0, callback: time => (time === 0 ? 'now' : age(time))}},
      ...Object.fromEntries(Object.entries(axes).map(([id, {format, title, ...rest}]) => [id, {
        min: 0, title: titled(title), ticks: {maxTicksLimit: 6, callback: value => format(value)}, ...rest,
      }])),
    },
    plugins: {legend: lineLegend(), tooltip: {callbacks: {
      title: ([item]) => clock(item.raw.time),
      label: ({dataset, raw}) => `${dataset.label}: ${axes[dataset.yAxisID || 'y'].format(raw.y)}`,
    }}},
  },
});

const rateChart = chartByTime({
  y: {title: 'products/s', format: figure, suggestedMax: 1},
  gflops: {title: 'GFLOP/s', format: figure, axis: 'y', position: 'right', grid: {display: false}},
});
const AGENT_CHARTS = {
  utilisation: chartByTime({y: {title: 'time spent computing', format: percent, max: 1}}),
  bytes_per_second: chartByTime({y: {title: 'traffic a second', format: bytes}}),
  memory: chartByTime({y: {title: 'memory', format: bytes}}),
};

function fitTime(options, datasets, seconds) {
  const step = TICK_SECONDS.find(tick => 3 * tick >= seconds) || Math.max(...TICK_SECONDS);
  options.scales.x.min = -step * Math.max(2, Math.ceil(seconds / step));
  options.scales.x.ticks.stepSize = step;
  options.plugins.legend.display = datasets.length <= LEGEND_ENTRIES_MAX;
}

// Bytes are written in powers of two, so the ticks must be too.
function fitBytes(options, datasets) {
  const highest = Math.max(4096, ...datasets.map(series => Math.max(...series.data.map(point => point.y))));
  const step = 2 ** Math.ceil(Math.log2(highest / 4));
  options.scales.y.ticks.stepSize = step;
  options.scales.y.max = step * Math.ceil(highest / step);
}

function drawLoad({agents, load, history, bottleneck}) {
  setText('load-caption', bottleneck === null ? 'The cluster is idle.' :
    `${figure(load.products_per_second)} products a second, ${figure(load.gflops)} GFLOP/s. ` +
    `Held back by ${bottleneck}.`);
  const times = [...history.time, load.time];
  const seconds = load.time - times[0];
  const points = (past, now) => [...past, now].map(
    (y, index) => ({x: times[index] - load.time, y, time: times[index]}));
  const rate = (label, key, colour, style) => (
    {label, data: points(history[key], load[key]), borderColor: paint(colour), ...style});
  const rates = [
    rate('products/s', 'products_per_second', 'data', {borderWidth: 3, order: 1}),
    rate('GFLOP/s', 'gflops', 'parity', {borderWidth: 1.5, yAxisID: 'gflops'}),
  ];
  showChart('rates', rateChart, {datasets: rates}, options => fitTime(options, rates, seconds));
  for (const [key, describe] of Object.entries(AGENT_CHARTS)) {
    const datasets = agents.map((agent, index) => ({
      label: agent.label, data: points(history.agents[index][key], load.agents[index][key]),
      ...lineStyle(index, agents.length),
    }));
    showChart(key, describe, {datasets}, options => {
      fitTime(options, datasets, seconds);
      if (key !== 'utilisation') fitBytes(options, datasets);
    });
  }
}
