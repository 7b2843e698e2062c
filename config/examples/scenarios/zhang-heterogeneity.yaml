title: Zhang et al., Fig. 4
# The ratio is that of the longest a to the shortest. The paper keeps u and the summed speed fixed, and has a = 1.9175 at
# ratio 1. We take that as milliseconds, give u the values of Fig. 3 for that a, and choose ranges that keep the sum.
# The paper's own ranges, [1.381, 3.4525] at ratio 2.5 and [1, 5] at ratio 5, would not keep it.
x-steady: &steady {model: shifted-exponential, tail: 0.3835ms}
x-straggling: &straggling {model: shifted-exponential, tail: 9.5875ms}
links: {delay: 0}
job: {rows: [1700, 2700], stored: false}
arrivals: [{jobs: 300, interval: 400ms}]
schemes:
  - uncoded
  - {name: proportional, label: mean-capability}
  - queue-based
  - one-shot
  - algorithm-1
  - prorata
repetitions: 4
cases:
  - label: ratio 1
    nodes:
      - {count: 16, durations: {<<: *steady, time: 1.9175ms}}
      - {count: 4, durations: {<<: *straggling, time: 1.9175ms}}
  - label: ratio 1.5
    nodes:
      - {count: 16, durations: {<<: *steady, time: [1.551ms, 2.327ms]}}
      - {count: 4, durations: {<<: *straggling, time: [1.551ms, 2.327ms]}}
  - label: ratio 2.5
    nodes:
      - {count: 16, durations: {<<: *steady, time: [1.157ms, 2.893ms]}}
      - {count: 4, durations: {<<: *straggling, time: [1.157ms, 2.893ms]}}
  - label: ratio 3.5
    nodes:
      - {count: 16, durations: {<<: *steady, time: [0.939ms, 3.286ms]}}
      - {count: 4, durations: {<<: *straggling, time: [0.939ms, 3.286ms]}}
  - label: ratio 5
    nodes:
      - {count: 16, durations: {<<: *steady, time: [0.742ms, 3.710ms]}}
      - {count: 4, durations: {<<: *straggling, time: [0.742ms, 3.710ms]}}
