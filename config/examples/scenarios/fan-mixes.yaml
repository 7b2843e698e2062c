title: Fan et al., Fig. 9
# The paper measured real machines, and says only that B4 is 1.5 times as fast as F4. The speeds and the tail are ours.
# Every scheme but the uncoded one stores the matrix twice.
job: {rows: 2880, depth: 50000, columns: 640}
durations: {model: shifted-exponential, tail: 10%}
schemes:
  - uncoded
  - {name: replication, k: 12}
  - {name: mds, k: 12}
  - {name: global, k: 12}
  - {name: spinner, k: 12}
  - {name: spinner-remapped, k: 12}
  - {name: prorata, tolerate: 3, k: 3}
repetitions: 100
cases:
  - {label: 0% F4, nodes: [{name: B4, count: 24, capacity: 3}, {name: F4, count: 0, capacity: 2}]}
  - {label: 25% F4, nodes: [{name: B4, count: 18, capacity: 3}, {name: F4, count: 6, capacity: 2}]}
  - {label: 50% F4, nodes: [{name: B4, count: 12, capacity: 3}, {name: F4, count: 12, capacity: 2}]}
  - {label: 75% F4, nodes: [{name: B4, count: 6, capacity: 3}, {name: F4, count: 18, capacity: 2}]}
  - {label: 100% F4, nodes: [{name: B4, count: 0, capacity: 3}, {name: F4, count: 24, capacity: 2}]}
