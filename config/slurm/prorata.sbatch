#!/bin/bash
#SBATCH --job-name=prorata
#SBATCH --ntasks-per-node=1
#SBATCH --no-kill
#
# Starts an agent on each node of a Slurm job, runs a command against them, and exits with the command's status:
#
#   sbatch --nodes=4 --cpus-per-task=16 --mem=64G prorata.sbatch prorata multiply a.npy x.npy -o c.npy
#
# Submit it from a folder that all nodes share. slurm.md in the manual describes the PRORATA_* variables below.
# shellcheck shell=bash
set -euo pipefail

say() { printf 'prorata.sbatch: %s\n' "$*" >&2; }

fail() {
  say "$2"
  exit "$1"
}

require_number() {
  if ! [[ $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] || (($2 < $3 || $2 > $4)); then
    fail 2 "$1 is '$2'; give a whole number from $3 to $4"
  fi
}

yaml_text() { printf "'%s'" "${1//\'/\'\'}"; }

# Slurm writes the nodes' CPUs as in "72(x2),36". This prints one line for each node.
list_cpus() {
  local group groups copies
  IFS=, read -ra groups <<<"$SLURM_JOB_CPUS_PER_NODE"
  for group in "${groups[@]}"; do
    [[ $group =~ ^([0-9]+)(\(x([0-9]+)\))?$ ]] || return 0
    for ((copies = ${BASH_REMATCH[3]:-1}; copies > 0; copies--)); do echo "${BASH_REMATCH[1]}"; done
  done
}

print_cluster_file() {
  local -A hosts
  local line index host any mebibytes
  # A node's name need not be a host name. Where the site hides its nodes' details, the name has to do.
  while read -r line; do
    if [[ $line =~ ^NodeName=([^ ]+).*\ NodeAddr=([^ ]+) ]]; then hosts[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}; fi
  done < <(scontrol --oneliner show node "$SLURM_JOB_NODELIST")

  # The name is the same in every job, since a state directory belongs to it. Keys and ports keep jobs apart.
  printf 'name: slurm\nkeys: keys/\n'
  [[ -z $tolerate ]] || echo "tolerate: $tolerate"
  echo "nodes:"
  for index in "${!nodes[@]}"; do
    host=${hosts[${nodes[index]}]:-${nodes[index]}} any=0.0.0.0
    if [[ $host == *:* ]]; then host="[$host]" any="[::]"; fi
    echo "  - name: $(yaml_text "${nodes[index]}")"
    echo "    address: $(yaml_text "$host:$port")"
    echo "    listen: '$any:$port'"
    # An agent sees limits that affinity and cgroups enforce, but not every site enforces them.
    echo "    threads: ${cpus[index]}"
    mebibytes=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * cpus[index]))}
    ((mebibytes == 0)) || echo "    memory: $((mebibytes * 512))KiB"
  done
}

# Each agent is a step of its own, so that nodes may differ in their CPUs and none can take another down. --overlap
# leaves the allocation open to the command's own steps.
start_agent() {
  local node=$1 cpu_count=$2
  # An agent that a signal has killed starts again and reads its blocks back, unless the step itself is told to end.
  # shellcheck disable=SC2016  # the node's shell expands these
  local keep_running='trap exit TERM
    for start in 1 2 3 4; do
      "$@"
      status=$?
      [ "$status" -gt 128 ] || break
      echo "signal $((status - 128)) killed the agent after start $start of 4" >&2
    done
    exit "$status"'
  srun --no-kill --overlap --nodelist="$node" --nodes=1 --ntasks=1 --ntasks-per-node=1 --cpus-per-task="$cpu_count" \
    --job-name="$step_name" --mpi=none --export=ALL /bin/sh -c "$keep_running" sh \
    "$program" agent -c "$PRORATA_CLUSTER" --node="$node" --state-dir="$state/$node" \
    </dev/null >"$folder/$node.log" 2>&1 &
  launchers[$node]=$!
}

count_running() {
  local pid
  running=0
  for pid in "${launchers[@]}"; do
    if kill -0 "$pid" 2>/dev/null; then running=$((running + 1)); fi
  done
}

# Waits for every agent whose step still runs. When time is up, it makes do with those that have settled.
await_agreement() {
  local deadline=$((SECONDS + patience)) status up node
  while :; do
    status=$("$program" status --json 2>/dev/null) || status=""
    up=$(grep -o '"up":true' <<<"$status" | wc -l) || up=0
    [[ $status == *'"settled":true'* ]] || up=0
    count_running
    if ((up >= running || SECONDS >= deadline)); then break; fi
    sleep 0.2
  done
  ((up < ${#nodes[@]})) || return 0
  "$program" status >&2 || true
  for node in "${nodes[@]}"; do
    kill -0 "${launchers[$node]}" 2>/dev/null || say "$node's agent has ended:"$'\n'"$(tail -n 3 "$folder/$node.log")"
  done
  ((running > 0)) || fail 3 "no agent could start; their logs are in $folder"
  ((up > 0)) || fail 3 "the agents did not settle in $patience s (PRORATA_WAIT); their logs are in $folder"
  say "going on with $up of ${#nodes[@]} agents; their logs are in $folder"
}

# srun answers SIGTERM by killing its task outright, so the signal goes through scancel. Without --ctld,
# that reports errors though the signal has arrived.
# shellcheck disable=SC2317  # a trap calls it
stop_agents() {
  local deadline=$((SECONDS + 15)) pid step name steps=()
  set +e
  while read -r step name; do
    [[ $name != "$step_name" ]] || steps+=("$step")
  done < <(squeue --noheader --steps --jobs="$SLURM_JOB_ID" --format='%i %j')
  ((${#steps[@]} == 0)) || timeout 15 scancel --ctld --quiet --signal=TERM "${steps[@]}"
  while count_running && ((running > 0 && SECONDS < deadline)); do sleep 0.1; done
  for pid in $(jobs -pr); do
    say "an agent did not stop in 15 s, so its node may be down"
    disown "$pid"
    kill -KILL "$pid"
  done
  rm -rf -- "$folder/keys" "$folder/state"
}

(($# > 0)) || fail 2 "name a command, as in: sbatch --nodes=4 prorata.sbatch prorata multiply a.npy x.npy -o c.npy"
[[ ${SLURM_JOB_ID:-} && ${SLURM_JOB_NODELIST:-} && ${SLURM_JOB_CPUS_PER_NODE:-} ]] ||
  fail 2 "this is not a Slurm job; submit the script with sbatch"
program=$(type -P prorata) || fail 2 "prorata is not on the job's PATH"
type -P -- "$1" >/dev/null || fail 127 "there is no command '$1'"

# Jobs that share a node need different ports. These lie below the range that Linux gives to outgoing connections.
port=${PRORATA_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
patience=${PRORATA_WAIT:-120}
tolerate=${PRORATA_TOLERATE:-}
require_number PRORATA_PORT "$port" 1 65535
require_number PRORATA_WAIT "$patience" 1 86400
require_number PRORATA_TOLERATE "${tolerate:-0}" 0 3

mapfile -t nodes < <(scontrol show hostnames "$SLURM_JOB_NODELIST")
mapfile -t cpus < <(list_cpus)
((${#nodes[@]} > 0 && ${#nodes[@]} == ${#cpus[@]})) ||
  fail 1 "cannot match the nodes '$SLURM_JOB_NODELIST' with the CPUs '$SLURM_JOB_CPUS_PER_NODE'"

folder=$PWD/prorata-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
state=${PRORATA_STATE:-$folder/state}
mkdir -m 700 -- "$folder" || fail 1 "the job needs a new folder, $folder, for its cluster file, keys and logs"

step_name=prorata-agent
declare -A launchers=()
trap stop_agents EXIT
trap 'exit 143' TERM

export PRORATA_CLUSTER=$folder/cluster.yaml
unset PRORATA_CLIENT # it would name a key of another cluster
print_cluster_file >"$PRORATA_CLUSTER"
"$program" keygen >/dev/null
for index in "${!nodes[@]}"; do start_agent "${nodes[index]}" "${cpus[index]}"; done
await_agreement

# exec finds only programs, so no function of this script can stand in for the command.
(exec -- "$@")
