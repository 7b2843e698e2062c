# Four mismatched machines. Run `prorata keygen -c lab.yaml` once, and then `prorata up -c lab.yaml`.
name: lab
keys: keys/
tolerate: 1
nodes:
  - name: ada
    address: ada.lab:7400
    listen: 0.0.0.0:7400
    metrics: 127.0.0.1:9400
  - name: bob
    address: 192.0.2.12:7400
    ssh: admin@bob.lab
    memory: 8GiB
  - name: cyd  # somebody's desktop
    address: "[2001:db8::13]:7400"
    threads: 4
    nice: 19
    store: false
  - name: dee
    address: dee.lab:7400
    capacity: 40
