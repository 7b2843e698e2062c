title: Where one sink's link becomes the bottleneck
capacity: 40
job: {rows: 65536, depth: 8192, columns: 512}
links: {bandwidth: 10Gbit/s}
schemes: [proportional, prorata]
cases:
  - {label: 4 nodes, nodes: [{count: 4}]}
  - {label: 8 nodes, nodes: [{count: 8}]}
  - {label: 16 nodes, nodes: [{count: 16}]}
  - {label: 24 nodes, nodes: [{count: 24}]}
  - {label: 32 nodes, nodes: [{count: 32}]}
  - {label: 48 nodes, nodes: [{count: 48}]}
  - {label: 64 nodes, nodes: [{count: 64}]}
  - {label: 128 nodes, nodes: [{count: 128}]}
