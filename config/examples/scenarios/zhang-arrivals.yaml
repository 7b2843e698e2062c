title: Zhang et al., Fig. 3
# A row takes a plus an exponential time of mean 1/u, with u = 5/a or 1/(5a). We take the arrivals to be Poisson. The
# paper's links take no time; prorata's agreement still costs it a few milliseconds a job.
nodes:
  - {name: steady, count: 16, durations: {model: shifted-exponential, time: [0.1ms, 0.5ms], tail: 20%}}
  - {name: straggling, count: 4, durations: {model: shifted-exponential, time: [0.1ms, 0.5ms], tail: 500%}}
links: {delay: 0}
job: {rows: [1700, 2700], stored: false}
arrivals:
  - {jobs: 100, interval: 120ms}
  - {jobs: 100, interval: 40ms}
  - {jobs: 100, interval: 80ms}
  - {jobs: 100, interval: 40ms}
  - {jobs: 100, interval: 120ms}
schemes:
  - uncoded
  - {name: proportional, label: mean-capability}
  - queue-based
  - one-shot
  - algorithm-1
  - algorithm-1-by-consensus
  - prorata
repetitions: 10
