/* global byId, element, fill, clock */
/* exported chosenJob, chosenAgreement, onChoice */

// What the user has picked stays, even once the server has forgotten it or the page is reloaded. It is kept with the
// agents of its own time, since it refers to them by number.
const recall = key => JSON.parse(sessionStorage.getItem(key));
let pickedJob = recall('job');
let offeredJobs = [];
const latestAgreements = new Map();

function chosenJob({agents, jobs}) {
  const choice = byId('job-choice');
  const current = jobs.map(job => ({agents, job}));
  const newer = pickedJob && current.find(({job}) => job.id === pickedJob.job.id);
  pickedJob = newer || pickedJob;
  // The list must not change under the pointer.
  if (document.activeElement !== choice) {
    offeredJobs = pickedJob && !newer ? [...current, pickedJob] : current;
    const options = offeredJobs.map(
      ({job}) => element('option', {value: job.id}, `${clock(job.started)} ${job.title}`));
    fill(choice, [element('option', {value: ''}, 'latest job'), ...options]);
    choice.value = pickedJob ? pickedJob.job.id : '';
  }
  return pickedJob || {agents, job: jobs[0]};
}

function chosenAgreement({agents, agreements, time}) {
  for (const agreement of agreements) latestAgreements.set(agreement.kind, {agents, agreement, time});
  const latest = latestAgreements.get(byId('agreement-choice').value);
  return latest ? {...latest, age: latest.agreement.age + time - latest.time} : {agents};
}

function onChoice(redraw) {
  const [jobs, agreements] = [byId('job-choice'), byId('agreement-choice')];
  agreements.value = recall('agreement') || agreements.value;
  agreements.addEventListener('change', redraw);
  jobs.addEventListener('change', () => {
    pickedJob = offeredJobs.find(({job}) => job.id === jobs.value) || null;
    redraw();
  });
  addEventListener('pagehide', () => {
    sessionStorage.setItem('job', JSON.stringify(pickedJob));
    sessionStorage.setItem('agreement', JSON.stringify(agreements.value));
  });
}
