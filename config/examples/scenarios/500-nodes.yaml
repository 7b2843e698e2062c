title: Charalambous et al., example 2
# The paper does not give its graph.
nodes:
  - {name: small, count: 250, capacity: 3, load: 3}
  - {name: large, count: 250, capacity: 5, load: 3}
overlay: auto
tolerance: 1e-6
links: {delay: 1ms, jitter: 2ms}
repetitions: 10
