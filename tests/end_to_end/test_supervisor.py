"""Workers that crash, hang or leave early, and supervisors that are interrupted or killed."""

import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest


@pytest.fixture
def misbehave(heapstress, misbehaving):
    def run(how, *more, expect):
        return heapstress("stress", "eden-fill", "-a", misbehaving, *more, env={"MISBEHAVE": how}, expect=expect)

    return run


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def hanging_processes(lines):
    line = next(line for line in lines if line.startswith("hanging:"))
    return [Path("/proc", word) for word in line.split()[1:]]


def test_a_crash_has_its_signal_and_a_symbolized_stack(misbehave):
    run = misbehave("crash", expect=2)
    (finding,) = run.findings
    assert (run.case["verdict"], finding["kind"]) == ("crashed", "crash")
    assert finding["message"] == "SIGSEGV at address 0x0"
    assert functions(finding["stacks"][0])[:3] == ["store_to_nowhere", "crash", "create_heap"]
    top = finding["stacks"][0]["frames"][0]
    assert top["inlined"] and top["file"].endswith("misbehaving.c") and top["line"] > 0
    assert "at store_to_nowhere" in run.stdout and f"seed: {run.case['seed']}" in run.stdout


def test_a_call_through_a_null_pointer_names_the_caller(misbehave):
    (finding,) = misbehave("call-nothing", expect=2).findings
    assert functions(finding["stacks"][0])[:2] == ["call_nothing", "create_heap"]


def test_the_rerun_command_repeats_the_case(heapstress, misbehaving, tmp_path):
    plugin = tmp_path / "it's $here.so"
    plugin.symlink_to(misbehaving)
    env = {"MISBEHAVE": "crash"}
    options = ["-t", "3", "--time", "250ms", "--collect-every", "9", "--swarm", "-Xmx16m"]
    first = heapstress("stress", "eden-fill", "-a", plugin.name, *options, env=env, expect=2).case
    assert first["allocator"] == str(plugin)
    assert subprocess.run(f"{first['rerun']} --out {tmp_path}/again", shell=True, env=env).returncode == 2
    (second,) = json.loads((tmp_path / "again/result.json").read_text())["cases"]
    assert second["rerun"] == first["rerun"] and second["seed"] == first["seed"]
    assert all(word in first["rerun"] for word in ["-t 3", "--time 0.25s", "--collect-every 9", "--swarm", "-Xmx16m"])


def test_a_stack_overflow_on_a_plugins_thread_is_named(misbehave):
    (finding,) = misbehave("overflow", expect=2).findings
    assert "stack overflow" in finding["message"]
    assert functions(finding["stacks"][0])[:2] == ["recurse", "recurse"]


def test_an_abort_keeps_the_output(misbehave):
    run = misbehave("abort", expect=2)
    assert run.findings[0]["message"] == "SIGABRT"
    assert "abort_with_last_words" in functions(run.findings[0]["stacks"][0])
    assert (run.out / run.case["files"]["output"]).read_bytes() == b"the last words \xff\n"


def test_exit_zero_before_the_end_fails(misbehave):
    run = misbehave("exit", expect=2)
    assert (run.case["verdict"], run.kinds) == ("failed", {"early-exit"})


def test_a_hang_shows_every_thread_and_leaves_no_process(misbehave):
    run = misbehave("hang", "--timeout", "3s", expect=3)
    assert (run.case["verdict"], run.kinds) == ("timed-out", {"hang"})
    stacks = [functions(stack) for stack in run.findings[0]["stacks"]]
    assert sum("wait_in_thread" in stack for stack in stacks) == 2
    assert sum("run_in_thread" in stack for stack in stacks) == 1
    assert not any(process.exists() for process in hanging_processes(run.stdout.splitlines()))


def test_a_hang_shows_the_mutators_first(heapstress, misbehaving):
    case = ["stress", "graph-fuzz", "-a", misbehaving, "-t", "1", "--calls-only", "--timeout", "5s"]
    (finding,) = heapstress(*case, env={"MISBEHAVE": "hang-in-store"}, expect=3).findings
    assert finding["stacks"][0]["thread"].startswith("mutator-0")
    assert "hang_in_store" in functions(finding["stacks"][0])


def test_quoted_output_is_printed_as_text(heapstress, tmp_path):
    (tmp_path / "noisy.sh").write_text("# @test\nprintf 'a\\001\\377z'\nexit 1\n")
    with heapstress.start("run", "noisy.sh") as run:
        assert "a?\ufffdz" in run.stdout.read()


def test_a_worker_that_eats_memory_is_stopped(misbehave):
    run = misbehave("eat-memory", "--max-resident", "200m", expect=2)
    assert run.kinds == {"memory-limit"} and run.case["peak_resident_bytes"] > 200 << 20


def test_a_plugin_of_another_abi_is_refused(misbehave):
    assert "ABI" in misbehave("other-abi", expect=5).stderr


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_its_results_and_leaves_no_process(heapstress, misbehaving, tmp_path, sent):
    arguments = ["stress", "eden-fill", "graph-fuzz", "-a", misbehaving, "--iterations", "30", "-Xmx8m", "--out", "out"]
    supervisor = heapstress.start(*arguments, env={"MISBEHAVE": "hang-second-time"})
    processes = hanging_processes(supervisor.stdout)
    supervisor.send_signal(sent)
    assert supervisor.wait(60) == (-sent if sent == signal.SIGKILL else 130)

    deadline = time.monotonic() + 60
    while any(process.exists() for process in processes):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert result["verdict"] == "not-run" and not result["complete"]
    assert [case["verdict"] for case in result["cases"]] in (["passed"], ["passed", "not-run"])


def test_progress_is_one_line_on_a_terminal_and_plain_lines_in_a_pipe(heapstress, tmp_path):
    arguments = ["stress", "eden-fill", "-a", "semispace", "-t", "1", "--time", "2s", "-Xmx4m"]
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    on_terminal = subprocess.Popen([heapstress.program, *arguments], stdout=theirs, cwd=tmp_path, env=env)
    piped = heapstress(*arguments).stdout
    assert on_terminal.wait(120) == 0
    assert "\nrunning   eden-fill" in piped and "\x1b" not in piped
    assert b"\r\x1b[Krunning   eden-fill" in os.read(ours, 1 << 16)
