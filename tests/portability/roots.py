"""Folders that hold another system, and commands run inside them. They stay in build/portability, to be looked at."""

import os
import shutil
import ssl
import subprocess

from rig.cluster import BUILD

CHECKOUT = BUILD.parent
FOLDER = BUILD / "portability"
USER = 1000

# The mounts and the processes are the command's own, so they all go when it ends.
ENTER = """
mount --bind "$0" "$0" && mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
exec chroot "$@"
"""


def output(*words, log=None, **options):
    """Of a command that must succeed. A long one writes to build/portability/LOG.log as it goes."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    file = FOLDER / f"{log or 'latest'}.log"
    with file.open("w") as sink:
        done = subprocess.run([*map(str, words)], stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, **options)
    text = file.read_text(errors="replace")
    assert done.returncode == 0, f"{file} ends:\n{text[-6000:]}"
    return text


class Root:
    def __init__(self, name):
        self.name, self.path = name, FOLDER / name
        shutil.rmtree(self.path, ignore_errors=True)
        for folder in ("dev", "etc", "proc", "sys", "tmp"):
            (self.path / folder).mkdir(parents=True)
        (self.path / "tmp").chmod(0o1777)

    def command(self, *words, user=0, **variables):
        home = "/home/user" if user else "/root"
        environment = [f"HOME={home}", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"]
        environment += [f"{name}={value}" for name, value in variables.items()]
        for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"):
            environment.append(f"{name}=/etc/certificates")
        environment += [f"{name}={value}" for name, value in os.environ.items() if name.startswith("OPENBLAS_")]
        apart = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-c", ENTER, self.path]
        return ["env", "-i", *environment, *apart, f"--userspec={user}:{user}", self.path, *words]

    def shell(self, script, user=0, log=None):
        # A process that is not the shell's last stays its child, so the shell is there to reap orphans.
        return output(*self.command("sh", "-ec", f"{script}\nexit", user=user), log=log)

    def add(self, file, place):
        (self.path / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, self.path / place)

    def add_checkout(self, place, user=0):
        """The files as they are now, committed or not."""
        listed = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT)
        for name in listed.split("\0"):
            if (CHECKOUT / name).is_file():
                self.add(CHECKOUT / name, f"{place}/{name}")
        output("chown", "-R", f"{user}:{user}", self.path / place)


def debian(name, suite):
    """The least that Debian installs, with this machine's way to the network."""
    root = Root(name)
    (FOLDER / "downloads").mkdir(exist_ok=True)
    output("debootstrap", "--variant=minbase", f"--cache-dir={FOLDER}/downloads", suite, root.path, log=name)
    root.add("/etc/hosts", "etc/hosts")
    root.add(ssl.get_default_verify_paths().cafile or "/etc/ssl/certs/ca-certificates.crt", "etc/certificates")
    policy = root.path / "usr/sbin/policy-rc.d"  # no package may start its server
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    return root


def conda_environment(prefix, *packages, channels=()):
    shutil.rmtree(prefix, ignore_errors=True)
    program = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    sources = [word for channel in (*channels, "conda-forge") for word in ("--channel", channel)]
    output(program, "create", "--yes", "--prefix", prefix, "--override-channels", *sources, *packages)
    return prefix
