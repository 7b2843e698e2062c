/* global Chart, setText, showChart, paint, colourOf, percent, seconds, count */
/* exported drawConvergence, drawShares, drawTimeline, titled, LEGEND_ENTRIES_MAX */

const LEGEND_ENTRIES_MAX = 8;

const titled = text => ({display: true, text});
const agentAxis = () => ({grid: {display: false}, ticks: {autoSkip: false}});
const asPoints = pairs => pairs.map(([x, y]) => ({x, y}));

const chartByRound = y => ({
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

const ratioChart = () => chartByRound({title: titled('ratio / agreed ratio'), min: 0, max: 2.5});
const spreadChart = () => chartByRound({
  type: 'logarithmic',
  title: titled('highest \u2212 lowest'),
  afterBuildTicks: axis => { axis.ticks = axis.ticks.filter(tick => Number.isInteger(Math.log10(tick.value))); },
  ticks: {callback: value => value.toExponential(0)},
});

function drawConvergence({agents, agreement, age}) {
  const {curves, spread, rounds} = agreement || {curves: [], spread: []};
  setText('agreement-caption', !agreement ? 'There is none to show.' :
    `${count(curves.length, 'agent')} ${agreement.settled ? 'settled in' : 'still agreeing after'} ` +
    `${count(rounds, 'round')}, ${Math.round(age)} s ago.`);
  const line = (label, points, colour) => (
    {label, data: asPoints(points), borderColor: colour, backgroundColor: colour});
  const fitRounds = options => { options.scales.x.max = Math.max(2, rounds || 0); };
  const datasets = curves.map(curve => line(agents[curve.agent].label, curve.points, colourOf(curve.agent)));
  showChart('ratios', ratioChart, {datasets}, options => {
    fitRounds(options);
    options.plugins.legend.display = curves.length <= LEGEND_ENTRIES_MAX;
  });
  showChart('spread', spreadChart, {datasets: [line('spread', spread, paint('ink'))]}, fitRounds);
}

const shareChart = () => ({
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
  showChart('shares', shareChart, {
    labels: agents.map(agent => agent.label),
    datasets: [bars('agreed share', 'share', 'idle'), bars('work done', 'work_share', 'data')],
  });
}

const timelineChart = () => ({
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
  const state = job.state === 'running' ? percent(job.progress) : job.state;
  const sentences = [`${job.title}${job.client ? `, for ${job.client}` : ''}: ${state} after ${seconds(job.seconds)}`];
  if (job.lost.length > 0) sentences.push(`Lost: ${job.lost.join(', ')}`);
  const late = job.lanes.filter(lane => lane.blocks_rebuilt > 0).sort((a, b) => b.blocks_rebuilt - a.blocks_rebuilt);
  // Parity also stands in for the last blocks of agents that are merely late, which is no fault of theirs.
  const lost = late.filter(lane => job.lost.includes(agents[lane.agent].name));
  const named = (lost.length > 0 ? lost : late).slice(0, 3);
  const rebuilt = named.map(lane => `${lane.blocks_rebuilt} of ${agents[lane.agent].name}'s`);
  const rest = late.filter(lane => !named.includes(lane)).reduce((sum, lane) => sum + lane.blocks_rebuilt, 0);
  if (rest > 0) rebuilt.push(`${rest} of others that were late`);
  if (rebuilt.length > 0) sentences.push(`Blocks rebuilt: ${rebuilt.join(', ')}`);
  return `${sentences.join('. ')}.`;
}

function drawTimeline({agents, job}) {
  setText('job-caption', captionOf(agents, job));
  const bars = (job ? job.lanes : []).flatMap(
    lane => barsOf(lane, job).map(bar => ({...bar, y: agents[lane.agent].label, name: agents[lane.agent].name})));
  const series = (kind, label, colour, style) => ({
    label, data: bars.filter(bar => bar.kind === kind), backgroundColor: paint(colour), legendColour: paint(colour),
    borderColor: paint('card'), borderWidth: {right: 1}, ...style,
  });
  // A few blocks are rebuilt at the end of any job, so the colour is as strong as their number is large.
  const rebuilt = bars.filter(bar => bar.kind === 'rebuilt').map(bar => bar.blocks);
  const strong = Math.max(8, ...rebuilt);
  const reds = rebuilt.map(blocks => paint('trouble') + Math.round(50 + 205 * blocks / strong).toString(16));
  showChart('timeline', timelineChart, {
    labels: agents.map(agent => agent.label),
    datasets: [
      series('rebuilt', 'rebuilt from parity', 'trouble', {barPercentage: 0.5, borderWidth: 0, backgroundColor: reds}),
      series('data', 'data blocks', 'data'),
      series('parity', 'parity blocks', 'parity'),
      series('unfinished', 'not delivered', 'idle'),
    ],
  }, options => { options.scales.x.max = job && job.seconds > 0 ? job.seconds : undefined; });
}
