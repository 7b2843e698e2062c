/* global byId, element, fill, percent, seconds, bytes, clock */
/* global drawOverlay, drawConvergence, drawShares, drawTimeline */

const REFRESH_MS = 500;

function roundTrips(links) {
  const times = links.map(link => link.round_trip).filter(time => time !== null);
  if (times.length === 0) return '';
  return [...new Set([Math.min(...times), Math.max(...times)].map(seconds))].join(' to ');
}

const cells = texts => texts.map(text => element('td', {}, String(text)));

function agentRow(agent) {
  const row = element('tr', {class: agent.state}, ...cells([agent.name, agent.state]));
  if (!agent.up) {
    row.append(element('td', {colspan: 12}, agent.trouble));
    return row;
  }
  const times = agent.block_times;
  const statistics = [...[times.q1, times.median, times.q3, times.max].map(seconds), percent(times.outliers)];
  row.append(...cells([
    agent.capacity.toFixed(1), percent(agent.share), seconds(agent.backlog), agent.jobs,
    `${bytes(agent.memory_used)} of ${bytes(agent.memory)}`, agent.rounds, roundTrips(agent.links),
    ...statistics.map(text => (times.count > 0 ? text : '')),
  ]));
  return row;
}

function matrixRow(matrix) {
  const state = matrix.progress === null ? matrix.state : `${matrix.state}, ${percent(matrix.progress)}`;
  const look = {whole: 'settled', rebalancing: 'agreeing', lost: 'down'}[matrix.state] || 'silent';
  return element('tr', {class: look}, ...cells([
    matrix.name, state, matrix.shape.join(' x '),
    matrix.dtype + (matrix.storage === matrix.dtype ? '' : ` from ${matrix.storage}`) +
      (matrix.sparse ? ', sparse' : '') + (matrix.transpose ? ', with transpose' : ''),
    matrix.can_lose < 0 ? '' : matrix.can_lose, matrix.rebuilt ? 'yes' : 'never',
  ]));
}

// A job that the user has picked stays, even once the server has forgotten it.
let pickedJob = null;

function chooseJob(jobs) {
  const choice = byId('job-choice');
  const known = pickedJob && !jobs.some(job => job.id === pickedJob.id) ? [...jobs, pickedJob] : jobs;
  pickedJob = known.find(job => job.id === choice.value) || null;
  if (document.activeElement !== choice) {
    const options = known.map(job => element('option', {value: job.id}, `${clock(job.started)} ${job.title}`));
    fill(choice, [element('option', {value: ''}, 'latest job'), ...options]);
    choice.value = pickedJob ? pickedJob.id : '';
  }
  return pickedJob || jobs[0];
}

function draw(picture) {
  const {agents} = picture;
  document.title = `prorata ${picture.cluster}`;
  document.body.style.setProperty('--agents', agents.length);
  byId('cluster').textContent = picture.cluster;
  byId('headline').textContent = picture.headline;
  byId('headline').classList.toggle('good', picture.settled && agents.every(agent => agent.up));
  fill(byId('warnings'), picture.warnings.map(warning => element('li', {}, warning)));
  fill(byId('agents'), agents.map(agentRow));
  byId('stored').hidden = picture.matrices.length === 0;
  fill(byId('matrices'), picture.matrices.map(matrixRow));
  fill(byId('events'), picture.events.map(
    event => element('li', {class: event.level}, `${clock(event.time)} ${event.text}`)).reverse());
  drawOverlay(agents);
  drawConvergence(agents, picture.agreements.find(agreement => agreement.kind === byId('agreement-choice').value));
  drawShares(agents);
  drawTimeline(agents, chooseJob(picture.jobs));
}

async function refresh() {
  const picture = await fetch('api/cluster').then(response => response.json()).catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle('stale', !picture);
  if (picture) {
    draw(picture);
  } else {
    byId('headline').textContent = 'the dashboard\'s server does not answer';
    byId('headline').classList.remove('good');
  }
}

refresh();
