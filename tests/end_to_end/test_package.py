"""The Debian package's contents, and the manual page and completion in it."""

import os
import subprocess

import pytest


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_the_package_holds_a_program_that_runs_without_the_checkout(heapstress, build, tmp_path):
    output_of("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path, "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=gzip")
    (package,) = tmp_path.glob("heapstress*.deb")
    depends = output_of("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libtbb", "libsqlite3", "libboost-program-options")) and "jdk" not in depends
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    heapstress.program = tmp_path / "root/usr/bin/heapstress"
    heapstress("stress", "eden-fill", "-t", 1, "--iterations", 100, "-Xmx8m")
    assert "\\-\\-fail\\-fast" in output_of("zcat", tmp_path / "root/usr/share/man/man1/heapstress.1.gz")
    assert (tmp_path / "root/usr/share/doc/heapstress/extending.md").exists()


@pytest.mark.parametrize(
    "typed, offered",
    [("cer", "certify"), ("certify --on", "--only"), ("stress -a semi", "semispace"), ("stress eden-f", "eden-fill")],
)
def test_the_shell_completes_commands_options_allocators_and_stressors(installed, typed, offered):
    script = f"""source "$0"; COMP_WORDS=(heapstress {typed}); COMP_CWORD={len(typed.split())}
                 _heapstress heapstress; echo "${{COMPREPLY[@]}}" """
    env = {"PATH": f"{installed}/bin:{os.environ['PATH']}"}
    completion = installed / "share/bash-completion/completions/heapstress"
    assert output_of("bash", "-c", script, completion, env=env).split() == [offered]
