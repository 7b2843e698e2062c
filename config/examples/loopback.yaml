# Three agents on one machine, held to different speeds. Start them with
#   prorata up -c loopback.yaml
x-defaults: &defaults
  threads: 1
  memory: 2GiB
nodes:
  - {<<: *defaults, name: ada, address: 127.0.0.1:7401}
  - {<<: *defaults, name: bob, address: 127.0.0.1:7402, cpu_limit: 0.5}
  - {<<: *defaults, name: cyd, address: 127.0.0.1:7403, cpu_limit: 0.25}
