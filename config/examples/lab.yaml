# Four mismatched machines on a trusted network.
name: lab
insecure: true  # there is no encryption: whoever can reach a port can use the agent
tolerate: 1
nodes:
  - name: ada
    address: ada.lab:7400
    listen: 0.0.0.0:7400
  - name: bob
    address: 192.0.2.12:7400
    memory: 8GiB
  - name: cyd  # somebody's desktop
    address: "[2001:db8::13]:7400"
    threads: 4
    cpu_limit: 50%
  - name: dee
    address: dee.lab:7400
    capacity: 40
