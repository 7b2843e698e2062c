title: A GPU that is 100 times as fast as each CPU beside it
job: {rows: 500000, depth: 8192, columns: 64}  # 30.5 GiB
schemes: [prorata]
arrivals: {jobs: 3}
cases:
  - label: the GPU alone
    nodes: [&gpu {name: gpu, capacity: 2000, memory: 40GiB}]
  - {label: with 1 CPU, nodes: [*gpu, {count: 1, capacity: 20, memory: 64GiB}]}
  - {label: with 4 CPUs, nodes: [*gpu, {count: 4, capacity: 20, memory: 64GiB}]}
  - {label: with 16 CPUs, nodes: [*gpu, &sixteen {count: 16, capacity: 20, memory: 64GiB}]}
  - {label: with 64 CPUs, nodes: [*gpu, &many {count: 64, capacity: 20, memory: 64GiB}]}
  - label: with 16 CPUs; the GPU dies
    nodes: [*gpu, *sixteen]
    faults: &death [{kind: kill, node: gpu, at: 100ms}]

  - {label: 16 CPUs alone, nodes: [*sixteen]}
  - label: a small GPU with 16 CPUs
    nodes: [&small {name: gpu, capacity: 2000, memory: 8GiB}, *sixteen]
  - {label: a small GPU with 64 CPUs, nodes: [*small, *many]}
  - label: two small GPUs with 16 CPUs
    nodes: [{name: gpu, count: 2, capacity: 2000, memory: 8GiB}, *sixteen]
  - label: a small GPU with 16 CPUs; it dies
    nodes: [*small, *sixteen]
    faults: *death
