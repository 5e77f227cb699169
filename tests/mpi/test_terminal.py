import contextlib
import os
import pty

from commands import SHORT, TOY, slow_under_mpich, start


@slow_under_mpich
def test_a_terminal_gets_a_bar(tmp_path, mpi):
    screen, terminal = pty.openpty()
    flags = ["--env", TOY, *SHORT, "--run-dir", tmp_path]
    with start("-m", "launch.train", *flags, ranks=2, mpi=mpi, output=terminal) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux ends a pseudo-terminal
            while text := os.read(screen, 4096):
                shown += text
        assert process.wait(timeout=60) == 0
    assert b"cycle/s" in shown
    assert shown.count(b"epoch   2") == 1
