title: Zhang et al., Fig. 3, under other assumptions
# The first case is zhang-arrivals.yaml, which follows the paper's text. The others, and the barrier, depart from it on
# purpose, to find what the paper's gains would need.
x-row: &row {model: shifted-exponential, time: [0.1ms, 0.5ms]}
nodes:
  - {name: steady, count: 16, durations: {<<: *row, tail: 20%}}
  - {name: straggling, count: 4, durations: {<<: *row, tail: 500%}}
links: {delay: 0}
job: {rows: [1700, 2700], stored: false}
arrivals:
  - {jobs: 100, interval: 120ms}
  - {jobs: 100, interval: 40ms}
  - {jobs: 100, interval: 80ms}
  - {jobs: 100, interval: 40ms}
  - {jobs: 100, interval: 120ms}
schemes:
  - {name: proportional, label: mean-capability}
  - queue-based
  - one-shot
  - {name: one-shot, barrier: true, label: one-shot with a barrier}
  - algorithm-1
repetitions: 40
cases:
  - label: as read
  - label: regular arrivals, faster workers
    nodes:
      - {count: 16, durations: {<<: *row, time: [0.07ms, 0.35ms], tail: 20%}}
      - {count: 4, durations: {<<: *row, time: [0.07ms, 0.35ms], tail: 500%}}
    arrivals:
      - {jobs: 100, interval: 120ms, regular: true}
      - {jobs: 100, interval: 40ms, regular: true}
      - {jobs: 100, interval: 80ms, regular: true}
      - {jobs: 100, interval: 40ms, regular: true}
      - {jobs: 100, interval: 120ms, regular: true}
  - label: every worker straggles
    nodes: [{count: 20, durations: {<<: *row, time: [0.07ms, 0.35ms], tail: 100%}}]
