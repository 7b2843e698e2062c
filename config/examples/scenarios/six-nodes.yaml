title: Charalambous et al., example 1
# Capacities 3, 3, 3, 3, 4, 4 split a demand of 15 that enters at one node. The paper's delays vary with time and link,
# but it gives no sizes.
cluster: ../six-nodes.yaml
demand: 15
tolerance: 1e-6
links: {delay: 1ms, jitter: 2ms}
repetitions: 100
