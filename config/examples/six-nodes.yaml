# The capacities of example 1 in Charalambous et al., on one-way links. The shares settle at 15% and 20%,
# which split the paper's demand of 15 into 2.25 and 3.
nodes:
  - {name: v1, address: 127.0.0.1:7411, capacity: 3, sends_to: [v2, v3]}
  - {name: v2, address: 127.0.0.1:7412, capacity: 3, sends_to: [v3, v5]}
  - {name: v3, address: 127.0.0.1:7413, capacity: 3, sends_to: [v5]}
  - {name: v4, address: 127.0.0.1:7414, capacity: 3, sends_to: [v1]}
  - {name: v5, address: 127.0.0.1:7415, capacity: 4, sends_to: [v4, v6]}
  - {name: v6, address: 127.0.0.1:7416, capacity: 4, sends_to: [v4]}
