/* global Chart, byId, paint, colourOf, percent, seconds, count, shortName */
/* exported drawConvergence, drawShares, drawTimeline */

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.color = paint('faint');
Chart.defaults.borderColor = paint('rule');
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.plugins.legend.labels.boxWidth = 12;

const LEGEND_ENTRIES_MAX = 8;

const titled = text => ({display: true, text});
const agentAxis = () => ({grid: {display: false}, ticks: {autoSkip: false}});
const asPoints = pairs => pairs.map(([x, y]) => ({x, y}));

// Drawing again only on a change keeps tooltips, and series that the user has hidden, as they are.
const drawn = new Map();
function update(chart, data) {
  const text = JSON.stringify(data);
  if (drawn.get(chart) === text) return;
  drawn.set(chart, text);
  chart.data = data;
  chart.update();
}

function chartByRound(id, y) {
  return new Chart(byId(id), {
    type: 'scatter',
    options: {
      showLine: true,
      interaction: {mode: 'nearest', intersect: false},
      elements: {point: {radius: 0}, line: {borderWidth: 1.5}},
      scales: {x: {title: titled('round'), min: 1, ticks: {precision: 0}}, y},
      plugins: {legend: {display: false}, tooltip: {callbacks: {
        label: item => `${item.dataset.label}: ${item.parsed.y.toPrecision(5)} in round ${item.parsed.x}`,
      }}},
    },
  });
}

const ratioChart = chartByRound('ratios', {title: titled('ratio / agreed ratio'), min: 0, max: 2.5});
const spreadChart = chartByRound('spread', {
  type: 'logarithmic',
  title: titled('highest \u2212 lowest'),
  afterBuildTicks: axis => { axis.ticks = axis.ticks.filter(tick => Number.isInteger(Math.log10(tick.value))); },
  ticks: {callback: value => value.toExponential(0)},
});

function drawConvergence(agents, agreement) {
  const {curves, spread, rounds} = agreement || {curves: [], spread: []};
  byId('agreement-caption').textContent = !agreement ? 'There is none to show.' :
    `${count(curves.length, 'agent')} ${agreement.settled ? 'settled in' : 'still agreeing after'} ` +
    `${count(rounds, 'round')}, ${Math.round(agreement.age)} s ago.`;
  const line = (label, points, colour) => (
    {label, data: asPoints(points), borderColor: colour, backgroundColor: colour});
  for (const chart of [ratioChart, spreadChart]) chart.options.scales.x.max = Math.max(2, rounds || 0);
  ratioChart.options.plugins.legend.display = curves.length <= LEGEND_ENTRIES_MAX;
  update(ratioChart, {
    datasets: curves.map(curve => line(shortName(agents[curve.agent].name), curve.points, colourOf(curve.agent))),
  });
  update(spreadChart, {datasets: [line('spread', spread, paint('ink'))]});
}

const shareChart = new Chart(byId('shares'), {
  type: 'bar',
  options: {
    indexAxis: 'y',
    scales: {x: {min: 0, ticks: {callback: value => `${Number((100 * value).toPrecision(3))}%`}}, y: agentAxis()},
    plugins: {tooltip: {callbacks: {label: item => `${item.dataset.label}: ${percent(item.raw)}`}}},
  },
});

function drawShares(agents) {
  const bars = (label, key, colour) => (
    {label, data: agents.map(agent => Number(agent[key].toFixed(4))), backgroundColor: paint(colour)});
  update(shareChart, {
    labels: agents.map(agent => shortName(agent.name)),
    datasets: [bars('agreed share', 'share', 'idle'), bars('work done', 'work_share', 'data')],
  });
}

const timelineChart = new Chart(byId('timeline'), {
  type: 'bar',
  options: {
    indexAxis: 'y',
    datasets: {bar: {grouped: false, borderSkipped: false, barPercentage: 0.95}},
    scales: {
      x: {type: 'linear', min: 0, ticks: {callback: seconds, includeBounds: false}},
      y: {...agentAxis(), type: 'category'},
    },
    plugins: {
      legend: {labels: {generateLabels: chart => Chart.defaults.plugins.legend.labels.generateLabels(chart).map(
        entry => ({...entry, fillStyle: chart.data.datasets[entry.datasetIndex].legendColour}))}},
      tooltip: {callbacks: {
        title: ([item]) => item.raw.name,
        label: ({raw}) => `${raw.text}, ${seconds(raw.x[0])} to ${seconds(raw.x[1])}`,
      }},
    },
  },
});

// The bars of one agent: its batches, and then the time for which others had to stand in for it.
function barsOf(lane, job) {
  const bars = [];
  let delivered = 0;
  for (const {start, end, finished, data_blocks: data, parity_blocks: parity} of lane.batches) {
    const split = start + (end - start) * data / (data + parity);
    if (finished) delivered = end;
    if (!finished) bars.push({kind: 'unfinished', x: [start, end], text: count(data + parity, 'block')});
    if (finished && data > 0) bars.push({kind: 'data', x: [start, split], text: count(data, 'data block')});
    if (finished && parity > 0) bars.push({kind: 'parity', x: [split, end], text: count(parity, 'parity block')});
  }
  const blocks = lane.blocks_rebuilt;
  if (blocks > 0) {
    const text = `${count(blocks, 'block')} rebuilt`;
    bars.push({kind: 'rebuilt', x: [Math.min(delivered, 0.99 * job.seconds), job.seconds], text, blocks});
  }
  return bars;
}

function captionOf(agents, job) {
  if (!job) return 'No job has run yet.';
  const state = job.state === 'running' ? `${percent(job.progress)} after` : `${job.state} after`;
  const late = job.lanes.filter(lane => lane.blocks_rebuilt > 0).sort((a, b) => b.blocks_rebuilt - a.blocks_rebuilt);
  const named = late.slice(0, 3).map(lane => `${lane.blocks_rebuilt} of ${agents[lane.agent].name}'s`);
  if (late.length > 3) named.push(`${late.slice(3).reduce((sum, lane) => sum + lane.blocks_rebuilt, 0)} of others'`);
  const rebuilt = late.length > 0 ? ` Blocks rebuilt: ${named.join(', ')}.` : '';
  return `${job.title}: ${state} ${seconds(job.seconds)}.${rebuilt}`;
}

function drawTimeline(agents, job) {
  byId('job-caption').textContent = captionOf(agents, job);
  // Rows go by number, since two long names may be cut to the same label.
  const bars = (job ? job.lanes : []).flatMap(
    lane => barsOf(lane, job).map(bar => ({...bar, y: `#${lane.agent}`, name: agents[lane.agent].name})));
  const series = (kind, label, colour, style) => ({
    label, data: bars.filter(bar => bar.kind === kind), backgroundColor: paint(colour), legendColour: paint(colour),
    borderColor: paint('card'), borderWidth: {right: 1}, ...style,
  });
  // A few blocks are rebuilt at the end of any job, so the colour is as strong as their number is large.
  const rebuilt = bars.filter(bar => bar.kind === 'rebuilt').map(bar => bar.blocks);
  const strong = Math.max(8, ...rebuilt);
  const reds = rebuilt.map(blocks => paint('trouble') + Math.round(50 + 205 * blocks / strong).toString(16));
  const {x, y} = timelineChart.options.scales;
  x.max = job && job.seconds > 0 ? job.seconds : undefined;
  y.ticks.callback = index => (agents[index] ? shortName(agents[index].name) : '');
  update(timelineChart, {
    labels: agents.map((agent, index) => `#${index}`),
    names: agents.map(agent => agent.name),
    datasets: [
      series('rebuilt', 'rebuilt from parity', 'trouble', {barPercentage: 0.5, borderWidth: 0, backgroundColor: reds}),
      series('data', 'data blocks', 'data'),
      series('parity', 'parity blocks', 'parity'),
      series('unfinished', 'not delivered', 'idle'),
    ],
  });
}
