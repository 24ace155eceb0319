"""A night on a real Slurm of two nodes. The cluster lives in namespaces of its own, and dies with them."""

import json
import os
import pwd
import signal
import sqlite3
import subprocess
import time

import pytest

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
ReturnToService=2
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16818 CPUs=1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16819 CPUs=1
PartitionName=gc Nodes=n1,n2 State=UP
"""

# Slurm resolves no address while 127.0.0.1 is the only one.
START = """\
PATH=$PATH:/usr/sbin
ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost || exit
mungekey --create --keyfile=munge.key
munged --force --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" \\
  --seed-file="$PWD/munge.seed" --log-file="$PWD/munge.log"
slurmctld -D 2>controller.log &
slurmd -D -N n1 2>n1.log &
slurmd -D -N n2 2>n2.log &
echo started
read -r _
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.fixture(scope="module")
def in_cluster(tmp_path_factory):
    """The words that run a command on the cluster's network."""
    is_root = os.geteuid() == 0
    as_user = [] if is_root else ["--map-current-user", "--keep-caps"]
    unshare = ["unshare", *as_user, "--net", "--uts", "--pid", "--kill-child", "--mount-proc"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine allows no namespaces")
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, user=pwd.getpwuid(os.geteuid()).pw_name))
    # No cgroups are used, but the plugin for version 2 would ask the machine's systemd for one as it starts.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    environment = ["env", f"SLURM_CONF={folder}/slurm.conf"]
    with subprocess.Popen(
        [*environment, *unshare, "sh", "-c", START], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as cluster:
        assert cluster.stdout.readline() == b"started\n"
        words = [*environment, "nsenter", f"--target={cluster.pid}", "--net", "--uts"]
        words += [] if is_root else ["--user", "--preserve-credentials"]
        wait_until(lambda: output_of(*words, "sinfo", "--noheader", "--format=%D %t") == "2 idle\n")
        yield words


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def submit(in_cluster, heapstress, tmp_path):
    """Starts a night of two tasks, whose one test waits for a file named `go`."""
    (tmp_path / "a test.sh").write_text(f"# @test\ncd '{tmp_path}'\ntouch started-$$\nuntil [ -e go ]; do sleep 0.1; done\n")

    def start(*options):
        arguments = ["nightly", "a test.sh", "-j", "1", "--slurm", "2", "--history", "nights.sqlite", "--out", "100%a", *options]
        return subprocess.Popen(
            [*in_cluster, heapstress.program, *arguments],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def busy_nodes(in_cluster):
    return output_of(*in_cluster, "squeue", "--noheader", "--format=%N").split()


def job_of(night):
    return next(line for line in night.stdout if line.startswith("Submitted")).split()[3].rstrip(";")


def test_a_killed_task_is_missing_and_the_rest_is_merged(submit, in_cluster, tmp_path):
    out = tmp_path / "100%a"
    night = submit("--budget", "1h", "--rounds", "6", "--slurm-option=--partition=gc")
    job = job_of(night)
    wait_until(lambda: len(list(tmp_path.glob("started-*"))) >= 2)
    assert sorted(busy_nodes(in_cluster)) == ["n1", "n2"]
    subprocess.run([*in_cluster, "scancel", "--batch", "--signal=KILL", f"{job}_2"], check=True)
    wait_until(lambda: len(busy_nodes(in_cluster)) == 1)
    (tmp_path / "go").touch()
    assert night.wait(300) == 3

    test, task = json.loads((out / "result.json").read_text())["cases"]
    assert (task["id"], task["verdict"]) == ("task 2/2", "error") and task["reason"].startswith("missing")
    assert (out / task["files"]["output"]).exists()
    assert test["counts"]["runs"] == 3 and test["verdict"] == "passed"
    history = sqlite3.connect(tmp_path / "nights.sqlite")
    assert history.execute("SELECT count(DISTINCT night), sum(runs) FROM cases").fetchall() == [(1, 3)]


def test_a_bug_that_both_tasks_hit_is_one_row_and_its_seeds_reach_the_next_night(submit, tmp_path):
    (tmp_path / "a test.sh").write_text("# @test\necho evidence\nexit 1\n")
    out = tmp_path / "100%a"
    nights = []
    for _ in range(2):
        assert submit("--budget", "1h", "--rounds", "2", "--slurm-option=--partition=gc").wait(300) == 2
        nights.append(json.loads((out / "result.json").read_text()))
    (first,), (second,) = (night["failures"] for night in nights)
    assert (first["state"], second["state"]) == ("new", "known")
    assert {seed["seed"] for seed in first["seeds"]} <= {seed["seed"] for seed in second["seeds"] if seed["hits"]}
    (case,) = nights[1]["cases"]
    assert len(case["findings"]) == 1 and (out / case["files"]["output"]).read_text() == "evidence\n"


def test_a_requeued_task_keeps_its_failures_and_a_dropped_terminal_ends_nothing(submit, in_cluster, tmp_path):
    """The one failure is in the first attempt, after which the test waits until its task has been requeued."""
    steps = ["mkdir failed && exit 1", "touch waiting", "until [ -e go ]; do sleep 0.1; done"]
    (tmp_path / "a test.sh").write_text("\n".join(["# @test", f"cd '{tmp_path}'", *steps, ""]))
    night = submit("--budget", "1h", "--rounds", "2", "--slurm", "1", "--slurm-option=--partition=gc", "--slurm-option=--quiet")
    job = job_of(night)
    night.send_signal(signal.SIGHUP)
    wait_until((tmp_path / "waiting").exists)
    subprocess.run([*in_cluster, "scontrol", "requeue", job], check=True)
    wait_until(lambda: output_of(*in_cluster, "squeue", "--noheader", "--format=%t") == "PD\n")
    (tmp_path / "go").touch()
    # Slurm would wait two minutes. Within the second of the requeuing, it would refuse the new credential.
    subprocess.run([*in_cluster, "scontrol", "update", f"JobId={job}", "StartTime=now+3"], check=True)
    assert night.wait(300) == 2
    result = json.loads((tmp_path / "100%a/result.json").read_text())
    assert [bug["hits"] for bug in result["failures"]] == [1] and result["cases"][0]["counts"]["runs"] >= 3


@pytest.mark.parametrize("nodes_have, asked", [("1\\n2", 2), ("64", 4), ("", 4)])
def test_a_task_asks_for_processors_to_race_on(heapstress, tmp_path, nodes_have, asked):
    for name, text in {"sinfo": f"printf '{nodes_have}'", "sbatch": 'echo "$@"; exit 1'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    refused = heapstress("nightly", "eden-fill", "--budget", "1h", "--slurm", 2, env=env, expect=4)
    assert f"--cpus-per-task={asked} " in refused.stderr


def test_ctrl_c_cancels_the_job(submit, in_cluster):
    night = submit("--budget", "1h", "--slurm-option=-Q", "--slurm-option=--partition=gc")
    job_of(night)
    night.send_signal(signal.SIGINT)
    assert night.wait(300) == 130
    wait_until(lambda: output_of(*in_cluster, "squeue", "--noheader") == "")


def test_a_refused_job_is_bad_usage(submit):
    night = submit("--budget", "1h", "--slurm-option=--partition=other")
    assert night.wait(300) == 4 and "partition" in night.stdout.read()
