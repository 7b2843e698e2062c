"""The batch script under a real slurmctld, with a slurmd on each of several hosts."""

import contextlib
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from helpers import ODD_NAME, assert_product, children_of, is_running, operands, save, wait_for
from rig.cluster import BUILD, PROGRAM
from rig.hosts import Hosts, address

SCRIPT = BUILD.parent / "config/slurm/prorata.sbatch"
CPUS = [2, 2, 1, 3]  # of the nodes n0, n1, ...; Slurm is told to believe them
CONTROL = len(CPUS)  # the host of slurmctld

# Only these hosts can reach the daemons, so they do without munge. KillOnBadExit is the harsher of its two settings.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=control({control})
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MailProg=/bin/true
StateSaveLocation={folder}/control
SlurmctldPidFile={folder}/control.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
DefMemPerCPU=200
KillOnBadExit=1
PartitionName=all Nodes=ALL Default=YES
"""

# The command stops half-way until the test has done its damage.
TWO_HALVES = """
set -e
prorata put A a.npy
prorata multiply @A x.npy -o before.npy
touch waiting
until [ -e resume ]; do sleep 0.05; done
prorata multiply @A x.npy -o stored.npy
prorata multiply a.npy x.npy -o after.npy
exit 7
"""


class Slurm:
    def __init__(self, hosts, folder):
        self.hosts = hosts
        self.folder = folder
        self.machines = {}
        nodes = [
            f"NodeName=n{host} NodeAddr={address(host)} CPUs={cpus} RealMemory=2000\n" for host, cpus in enumerate(CPUS)
        ]
        file = folder / "slurm.conf"
        file.write_text(CONFIGURATION.format(control=address(CONTROL), folder=folder) + "".join(nodes))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # version 2 would ask systemd for a scope
        self.environment = {"PATH": f"{PROGRAM.parent}:/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF": str(file)}
        self.environment |= {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS_")}

    def on(self, host):
        """Gives a command its host's name, no name server, and processes of its own, which all end with it."""
        prepare = 'hostname "$0" && mount --bind /dev/null /etc/resolv.conf && "$@"; exit'
        name = "control" if host == CONTROL else f"n{host}"
        apart = ["unshare", "--uts", "--pid", "--mount-proc", "--kill-child"]
        return [*self.hosts.inside(host), *apart, "sh", "-c", prepare, name]

    def boot(self, host):
        daemon = "slurmctld" if host == CONTROL else "slurmd"
        with (self.folder / f"{daemon}{host}.log").open("ab") as log:
            self.machines[host] = subprocess.Popen(
                [*self.on(host), daemon, "-D"], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment
            )

    def power_off(self, host):
        machine = self.machines.pop(host)
        processes = descendants(machine.pid)
        machine.kill()
        machine.wait()
        wait_for(lambda: not any(map(is_running, processes)))

    def run(self, *words, cwd=None, **variables):
        command = [*self.on(CONTROL), *map(str, words)]
        environment = {**self.environment, **variables}
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment, timeout=120)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, folder, flags, *command, **variables):
        number = self.run("sbatch", "--parsable", *flags.split(), SCRIPT, *command, cwd=folder, **variables)
        return Job(self, folder, int(number))

    def agents_on(self, host):
        return [pid for pid in descendants(self.machines[host].pid) if words_of(pid)[1:2] == [b"agent"]]


class Job:
    def __init__(self, slurm, submitted_from, number):
        self.slurm = slurm
        self.number = number
        self.folder = submitted_from / f"prorata-{number}"
        self.output = submitted_from / f"slurm-{number}.out"

    def field(self, name):
        return re.search(rf"\b{name}=(\S+)", self.slurm.run("scontrol", "show", "job", self.number))[1]

    def is_over(self):
        return self.field("JobState") not in ("PENDING", "RUNNING", "COMPLETING")

    def await_file(self, path):
        wait_for(lambda: path.exists() or self.is_over())
        assert path.exists(), self.output.read_text()

    def exit_status(self):
        wait_for(self.is_over)
        return int(self.field("ExitCode").split(":")[0])

    def report(self, *words):
        return json.loads(self.slurm.run(PROGRAM, *words, "--json", "-c", self.folder / "cluster.yaml"))

    def log(self, host):
        return (self.folder / f"n{host}.log").read_text()


def descendants(pid):
    return [below for child in children_of(pid) for below in (child, *descendants(child))]


def words_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    return []


@pytest.fixture
def slurm(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        try:
            site = Slurm(stack.enter_context(Hosts(CONTROL + 1)), tmp_path_factory.mktemp("slurm"))
            subprocess.run([*site.on(CONTROL), "true"], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"cannot make network and process namespaces here: {error}")
        stack.callback(lambda: [site.power_off(host) for host in list(site.machines)])
        site.boot(CONTROL)
        wait_for(lambda: "Running as primary" in (site.folder / f"slurmctld{CONTROL}.log").read_text())
        for host in range(CONTROL):
            site.boot(host)
        wait_for(lambda: site.run("sinfo", "--noheader", "--Node", "--format=%t").split() == ["idle"] * CONTROL)
        yield site


def test_a_job_outlives_a_killed_agent_a_dead_task_and_a_lost_node(slurm, tmp_path):
    a, x = operands(1500, 200, 30)
    save(tmp_path, a=a, x=x)
    flags = "--nodes=4 --exclusive --mem-per-cpu=300"
    job = slurm.submit(tmp_path, flags, "sh", "-c", TWO_HALVES, PRORATA_TOLERATE="2")
    job.await_file(tmp_path / "waiting")

    agents = job.report("status")["agents"]
    assert [(agent["threads"], agent["memory"]) for agent in agents] == [(cpus, cpus * 150 << 20) for cpus in CPUS]
    for host, cpus in enumerate(CPUS):
        (agent,) = slurm.agents_on(host)
        assert f"SLURM_CPUS_PER_TASK={cpus}" in Path(f"/proc/{agent}/environ").read_text().split("\0")
        assert list((job.folder / f"state/n{host}").glob("*.blocks"))
    assert job.folder.stat().st_mode & 0o777 == 0o700

    (agent,) = slurm.agents_on(1)
    os.kill(agent, signal.SIGKILL)
    wait_for(lambda: "signal 9 killed the agent" in job.log(1))
    job.report("status", "--wait", 60)
    assert [(matrix["can_lose"], matrix["rebuilt"]) for matrix in job.report("ls")["matrices"]] == [(2, False)]

    for _ in range(3):
        (agent,) = wait_for(lambda: [pid for pid in slurm.agents_on(1) if pid != agent])
        os.kill(agent, signal.SIGKILL)
    wait_for(lambda: "Exited with exit code 137" in job.log(1))

    slurm.power_off(3)
    slurm.run("scontrol", "update", "NodeName=n3", "State=DOWN", "Reason=off")  # as SlurmdTimeout would, later
    assert (job.field("JobState"), job.field("NodeList")) == ("RUNNING", "n[0-2]")
    assert [agent["up"] for agent in job.report("status")["agents"]] == [True, False, True, False]

    (tmp_path / "resume").touch()
    assert job.exit_status() == 7, job.output.read_text()
    for name in ("before", "stored", "after"):
        assert_product(np.load(tmp_path / f"{name}.npy"), a, x)
    for host in (0, 2):
        assert "info: stopped" in job.log(host) and "srun:" not in job.log(host) and not slurm.agents_on(host)
    assert sorted(os.listdir(job.folder)) == ["cluster.yaml", "n0.log", "n1.log", "n2.log", "n3.log"]


def test_a_named_state_folder_serves_the_next_job_and_names_stay_text(slurm, tmp_path):
    folder = tmp_path / "a b'$(touch owned)\"*"
    folder.mkdir()
    a, x = operands(300, 40, 5)
    save(folder, a=a, x=x)
    flags = "--nodelist=n[0-1] --nodes=2 --cpus-per-task=2 --mem=500"
    settings = {"PRORATA_STATE": str(folder / "kept %j"), "PRORATA_CLIENT": "of-another-cluster"}
    put = slurm.submit(folder, flags, "prorata", "put", ODD_NAME, "a.npy", **settings)
    assert put.exit_status() == 0, put.output.read_text()
    assert sorted(os.listdir(folder / "kept %j")) == ["n0", "n1"]
    assert "error:" not in put.output.read_text()

    # The command's own steps must find room beside the agents.
    words = 'srun --nodes=1 --ntasks=1 prorata multiply "@$0" x.npy -o c.npy && prorata status --json >status.json'
    product = slurm.submit(folder, flags, "sh", "-c", words, ODD_NAME, **settings)
    assert product.exit_status() == 0, product.output.read_text()
    assert_product(np.load(folder / "c.npy"), a, x)
    agents = json.loads((folder / "status.json").read_text())["agents"]
    assert [(agent["threads"], agent["memory"]) for agent in agents] == [(2, 250 << 20)] * 2
    assert not list(tmp_path.rglob("owned"))


def test_agents_that_cannot_start_are_named_and_a_cancelled_job_tidies_up(slurm, tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/n1").write_text("not a folder")
    settings = {"PRORATA_STATE": str(tmp_path / "state")}
    none = slurm.submit(tmp_path, "--nodelist=n1", "touch", "ran", **settings)
    some = slurm.submit(tmp_path, "--nodelist=n[0-2] --nodes=3", "sh", "-c", "touch began; exec sleep 600", **settings)
    assert none.exit_status() == 3 and not (tmp_path / "ran").exists()
    assert "no agent could start" in none.output.read_text() and "state/n1" in none.output.read_text()

    some.await_file(tmp_path / "began")
    assert "n1's agent has ended" in some.output.read_text() and "going on with 2 of 3" in some.output.read_text()
    slurm.run("scancel", some.number)
    wait_for(some.is_over)
    assert not (some.folder / "keys").exists() and not any(map(slurm.agents_on, range(CONTROL)))


@pytest.mark.parametrize(
    "command, variables, status, message",
    [
        ([], {}, 2, "name a command"),
        (["true"], {"SLURM_JOB_ID": ""}, 2, "submit the script with sbatch"),
        (["no such"], {}, 127, "there is no command 'no such'"),
        (["true"], {"PRORATA_PORT": "70000"}, 2, "PRORATA_PORT is '70000'"),
        (["true"], {"PRORATA_WAIT": "a[$(touch owned)]"}, 2, "PRORATA_WAIT is 'a[$(touch owned)]'"),
        (["true"], {"PRORATA_TOLERATE": "4"}, 2, "from 0 to 3"),
    ],
)
def test_bad_usage_is_refused_before_anything_is_made(tmp_path, command, variables, status, message):
    job = {"SLURM_JOB_ID": "1", "SLURM_JOB_NODELIST": "n0", "SLURM_JOB_CPUS_PER_NODE": "1"}
    environment = {"PATH": f"{PROGRAM.parent}:/usr/bin:/bin", **job, **variables}
    done = subprocess.run(["bash", SCRIPT, *command], capture_output=True, text=True, cwd=tmp_path, env=environment)
    assert done.returncode == status and message in done.stderr
    assert not list(tmp_path.iterdir())
