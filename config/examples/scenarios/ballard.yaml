title: Ballard et al., Fig. 9
# Weak scaling at the paper's 3.8 GFLOP/s: on a grid of side p, the matrices' side is 500 (p - 1). The fault comes half
# way through the uncoded product. The paper could not model its links, so they cost only a delay here.
capacity: 3.8
schemes: [uncoded, checksum-grid, prorata]
cases:
  - &grid3 {label: 9 nodes, nodes: [{name: n, count: 9}], job: {rows: 1000, depth: 1000, columns: 1000}}
  - {<<: *grid3, label: 9 nodes and a fault, faults: [{kind: kill, node: n-1, at: 29ms}]}
  - &grid4 {label: 16 nodes, nodes: [{name: n, count: 16}], job: {rows: 1500, depth: 1500, columns: 1500}}
  - {<<: *grid4, label: 16 nodes and a fault, faults: [{kind: kill, node: n-1, at: 56ms}]}
  - &grid6 {label: 36 nodes, nodes: [{name: n, count: 36}], job: {rows: 2500, depth: 2500, columns: 2500}}
  - {<<: *grid6, label: 36 nodes and a fault, faults: [{kind: kill, node: n-1, at: 114ms}]}
  - &grid8 {label: 64 nodes, nodes: [{name: n, count: 64}], job: {rows: 3500, depth: 3500, columns: 3500}}
  - {<<: *grid8, label: 64 nodes and a fault, faults: [{kind: kill, node: n-1, at: 176ms}]}
  - &grid10 {label: 100 nodes, nodes: [{name: n, count: 100}], job: {rows: 4500, depth: 4500, columns: 4500}}
  - {<<: *grid10, label: 100 nodes and a fault, faults: [{kind: kill, node: n-1, at: 240ms}]}
