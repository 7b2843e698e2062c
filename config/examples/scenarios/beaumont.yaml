title: Beaumont et al., Table 3
# A row stands for one of the 19,600 GEMM tasks of their 50 x 50 Cholesky, without its dependencies. The extremes and
# quartiles are the table's. The GPUs' 7.25% of outliers is from Table 5, and one further point each gives the table's mean.
x-cpu: &cpu
  model: empirical
  quantiles: {0%: 45.10ms, 25%: 74.33ms, 50%: 87.60ms, 75%: 106.56ms, 91.3%: 154.9ms, 100%: 279.44ms}
x-gpu: &gpu
  model: empirical
  quantiles: {0%: 1.68ms, 25%: 1.72ms, 50%: 1.73ms, 75%: 1.75ms, 92.75%: 1.795ms, 99.93%: 1.9ms, 100%: 29.2ms}
job: {rows: 19600}
links: {delay: 0}
schemes:
  - {name: proportional, label: static}
  - dynamic
  - {name: prorata, tolerate: 0, label: prorata without parity}
  - prorata
repetitions: 200
cases:
  - label: with outliers
    nodes: [{name: cpu, count: 20, durations: *cpu}, {name: gpu, count: 4, durations: *gpu}]
  - label: without
    nodes:
      - {name: cpu, count: 20, durations: {<<: *cpu, outliers: false}}
      - {name: gpu, count: 4, durations: {<<: *gpu, outliers: false}}
