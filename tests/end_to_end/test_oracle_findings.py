"""The oracle's findings that no fault of the selftest is sure to bring about."""

import pytest

STEPS = """
t0 allocate r0 1 4
t0 set-weak 0 r0
t0 define-class r0 600
t0 allocate-blob 0 0 256
t0 collect young
t0 check
"""
LIES = [
    "corrupted-object",
    "misplaced-object",
    "wrong-weak",
    "early-unload",
    "corrupted-metadata",
    "corrupted-code",
    "wrong-code-heap",
    "false-exhaustion",
    "broken-promise",
]


@pytest.mark.parametrize("lie", ["", *LIES])
def test_each_lie_is_found_as_what_it_is(heapstress, build, tmp_path, lie):
    (tmp_path / "steps").write_text(STEPS)
    options = ["--script", "steps", "--calls-only", "-a", build / "tests/end_to_end/misbehaving/lying.so"]
    run = heapstress("stress", *options, env={"LIE": lie}, expect=2 if lie else 0)
    assert run.kinds == ({lie} if lie else set())


@pytest.mark.parametrize("words", [4, 200])
def test_a_read_of_a_written_word_is_checked_at_once(heapstress, build, tmp_path, words):
    last = words - 1
    steps = f"t0 allocate r0 0 {words}\nt0 write r0 {last} 7 7\nt0 collect young\nt0 read r0 {last}\nt0 drop r0\n"
    (tmp_path / "steps").write_text(steps)
    options = ["--script", "steps", "--calls-only", "-a", build / "tests/end_to_end/misbehaving/lying.so"]
    assert heapstress("stress", *options, env={"LIE": "corrupted-object"}, expect=2).kinds == {"corrupted-object"}


def test_a_finding_says_what_else_held_its_object(heapstress, build, tmp_path):
    (tmp_path / "steps").write_text(STEPS.replace("t0 collect", "t0 add-finalizer r0\nt0 pin 3 r0\nt0 collect"))
    options = ["--script", "steps", "--calls-only", "-a", build / "tests/end_to_end/misbehaving/lying.so"]
    message = heapstress("stress", *options, env={"LIE": "corrupted-object"}, expect=2).findings[0]["message"]
    for hold in ("a loader's metadata", "a finalizer of mutator-0", "weak reference 0 of mutator-0", "pin 3 of mutator-0"):
        assert hold in message


def test_a_fault_of_a_thread_that_leaves_shrinks_to_a_script_with_that_thread(heapstress, build):
    plugin = build / "lib/heapstress/faulty/leaving-thread-drops-cards.so"
    options = ["-a", plugin, "-t", "1", "--seed", "1", "--iterations", "80", "--deterministic"]
    (replay,) = heapstress("stress", "passing-threads", *options, expect=2).out.rglob("failure.replay")
    script = (heapstress("replay", replay, "--shrink", expect=2).out / "shrunk.test").read_text()
    steps = [line.split()[1] for line in script.splitlines() if line.startswith("t0 ")]
    assert "attach" in steps
    assert len(steps) <= 25
