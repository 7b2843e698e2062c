title: Fan et al., Fig. 6
# The paper counts coded tasks, which is `coded` times k = 8. Its straggler has no stated speed.
nodes: [{name: worker, count: 12, durations: {model: constant, time: 20s, rows: 5760}}]
job: {rows: 5760}
schemes:
  - {name: mds, k: 8}
  - {name: spinner, k: 8}
  - {name: spinner-remapped, k: 8}
  - {name: prorata, tolerate: 3, k: 6}
repetitions: 1000
cases:
  - label: no straggler
  - label: one straggler
    faults: [{kind: slow, node: worker-1, speed: 20%}]
