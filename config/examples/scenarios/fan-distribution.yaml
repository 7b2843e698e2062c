title: Fan et al., Fig. 4
# A node alone takes c plus an exponential time for the whole job, drawn once. The paper gives c as 1 or 3, and calls
# that twice as slow, so the exponential's mean is 1. Our unit is 10 s. It lists 20 workers for n = 12; we take 6 and 6.
x-fast: &fast {model: shifted-exponential, time: 10s, tail: 10s, rows: 5760}
x-slow: &slow {<<: *fast, time: 30s}
job: {rows: 5760}
repetitions: 2000
cases:
  - label: homogeneous
    nodes: [{count: 12, durations: *fast}]
    schemes:
      - uncoded
      - {name: replication, k: 6}
      - {name: mds, k: 8}
      - {name: global, k: 8}
      - {name: spinner, k: 8}
      - {name: spinner-remapped, k: 8}
      - &prorata {name: prorata, tolerate: 3, k: 6}  # the same storage as k = 8 of 12
  - label: heterogeneous
    nodes: [{count: 6, durations: *slow}, {count: 6, durations: *fast}]
    schemes:
      - uncoded
      - {name: replication, k: 6}
      - {name: mds, k: 8}
      - {name: global, k: 8, subtasks: 9}  # the fewest at which every node expects a whole number
      - {name: spinner, k: 8, subtasks: 9}
      - {name: spinner-remapped, k: 8, subtasks: 9}
      - *prorata
