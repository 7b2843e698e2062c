/* global byId, element, fill, setText, percent, seconds, bytes, clock, onThemeChange */
/* global drawOverlay, drawConvergence, drawShares, drawTimeline, drawLoad, chosenJob, chosenAgreement, onChoice */

const REFRESH_MS = 500;
const STALE_MS = 4000;  // the server looks at the cluster at least every 1.2 s
const STORE_REMARKS = {no: ', stores nothing', draining: ', draining', drained: ', drained'};

function roundTrips(links) {
  const times = links.map(link => link.round_trip).filter(time => time !== null);
  if (times.length === 0) return '';
  return [...new Set([Math.min(...times), Math.max(...times)].map(seconds))].join(' to ');
}

const cells = texts => texts.map(text => element('td', {}, String(text)));

function agentRow(agent, load) {
  const state = agent.state + (STORE_REMARKS[agent.store] || '');
  const row = element('tr', {class: agent.state, 'data-key': agent.name}, ...cells([agent.name, state]));
  if (!agent.up) {
    row.append(element('td', {colspan: 14}, agent.trouble));
    return row;
  }
  const times = agent.block_times;
  const statistics = [...[times.q1, times.median, times.q3, times.max].map(seconds), percent(times.outliers)];
  row.append(...cells([
    agent.capacity.toFixed(1), percent(agent.share),
    ...(load.utilisation === null ? ['', ''] : [percent(load.utilisation), `${bytes(load.bytes_per_second)}/s`]),
    seconds(agent.backlog), agent.jobs,
    `${bytes(agent.memory_used)} / ${bytes(agent.memory)}`, agent.rounds, roundTrips(agent.links),
    ...statistics.map(text => (times.count > 0 ? text : '')),
    agent.device_name === '' ? agent.device : `${agent.device} (${agent.device_name})`,
  ]));
  return row;
}

function matrixRow(matrix) {
  const state = matrix.progress === null ? matrix.state : `${matrix.state}, ${percent(matrix.progress)}`;
  const look = {whole: 'settled', rebalancing: 'agreeing', lost: 'down'}[matrix.state] || 'silent';
  return element('tr', {class: look, 'data-key': matrix.name}, ...cells([
    matrix.name, state, matrix.shape.join(' x '),
    matrix.dtype + (matrix.storage === matrix.dtype ? '' : ` from ${matrix.storage}`) +
      (matrix.sparse ? ', sparse' : '') + (matrix.transpose ? ', with transpose' : ''),
    matrix.can_lose < 0 ? '' : matrix.can_lose, matrix.rebuilt ? 'yes' : 'never',
  ]));
}

function jobRow(job) {
  const rebuilt = job.lanes.reduce((sum, lane) => sum + lane.blocks_rebuilt, 0);
  const key = JSON.stringify(job.state === 'done' ? [job.client, job.title, job.lost] : job.id);
  return element('tr', {class: job.lost.length > 0 ? 'silent' : '', 'data-key': key}, ...cells([
    job.title, job.client || 'the agents', job.state === 'running' ? percent(job.progress) : job.state,
    clock(job.started), job.count, seconds(job.mean_seconds), job.lost.join(', '), job.count > 1 ? '' : rebuilt,
  ]));
}

const eventItem = event => element(
  'li', {class: event.level, 'data-key': event.time}, `${clock(event.time)} ${event.text}`);

let shown = null;
let shownSince = performance.now();

// A server that hangs sends nothing, and one whose watcher hangs sends the same picture again.
function drawHeadline() {
  const silence = performance.now() - shownSince;
  const isStale = silence > STALE_MS;
  document.body.classList.toggle('stale', isStale);
  if (!shown && !isStale) return;
  const last = shown ? `; this is how things stood at ${clock(shown.time)}` : '';
  const complaint = `no news from the dashboard's server for ${Math.round(silence / 1000)} s${last}`;
  const text = isStale ? complaint : shown.headline;
  // Unlike other text, this must change even while it is selected.
  if (byId('headline').textContent !== text) byId('headline').textContent = text;
  byId('headline').className = isStale ? 'bad' : shown.health;
}

function draw() {
  if (!shown) return;
  const {agents, jobs, matrices} = shown;
  document.title = `prorata ${shown.cluster}`;
  document.body.style.setProperty('--agents', agents.length);
  setText('cluster', shown.cluster);
  drawHeadline();
  fill(byId('warnings'), shown.warnings.map(warning => element('li', {'data-key': warning}, warning)));
  fill(byId('agents'), agents.map((agent, index) => agentRow(agent, shown.load.agents[index])));
  byId('recent').hidden = jobs.length === 0;
  fill(byId('jobs'), jobs.map(jobRow));
  byId('stored').hidden = matrices.length === 0;
  fill(byId('matrices'), matrices.map(matrixRow));
  fill(byId('events'), shown.events.map(eventItem).reverse());
  drawLoad(shown);
  drawOverlay(agents);
  drawConvergence(chosenAgreement(shown));
  drawShares(agents);
  drawTimeline(chosenJob(shown));
}

async function refresh() {
  const picture = await fetch('api/cluster', {signal: AbortSignal.timeout(STALE_MS)})
    .then(response => response.json()).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  if (!picture || (shown && picture.time === shown.time)) return;
  [shown, shownSince] = [picture, performance.now()];
  draw();
}

onChoice(draw);
onThemeChange(draw);
setInterval(drawHeadline, REFRESH_MS);
refresh();
