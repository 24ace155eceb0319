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
    "broken-promise",
]


@pytest.mark.parametrize("lie", ["", *LIES])
def test_each_lie_is_found_as_what_it_is(heapstress, build, tmp_path, lie):
    (tmp_path / "steps").write_text(STEPS)
    options = ["--script", "steps", "--calls-only", "-a", build / "tests/end_to_end/misbehaving/lying.so"]
    run = heapstress("stress", *options, env={"LIE": lie}, expect=2 if lie else 0)
    assert run.kinds == ({lie} if lie else set())
