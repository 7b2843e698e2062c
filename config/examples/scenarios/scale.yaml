title: One agreement on up to 10,000 agents, with 30% loss
capacity: 40
links: {delay: 1ms, jitter: 1ms, loss: 30%}
cases:
  - {label: 10 agents, nodes: [{count: 10}]}
  - {label: 100 agents, nodes: [{count: 100}]}
  - {label: 1000 agents, nodes: [{count: 1000}]}
  - {label: 10000 agents, nodes: [{count: 10000}]}
