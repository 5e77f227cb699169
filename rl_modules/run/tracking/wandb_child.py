"""Keeps wandb in a process of its own, where it cannot prompt, block or end training."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_SECONDS_TO_FINISH = 30


class WandbChild:
    """The child follows the run's files until its standard input closes, so it also outlives a killed trainer."""

    def __init__(self, run: Path, mode: str, say: Callable[[str], None]) -> None:
        self._say, self._retry = say, f"metrics.jsonl is whole, and `python -m launch.upload {run}` sends it"
        (run / "wandb").mkdir(exist_ok=True)
        self._log = run / "wandb" / "messages.log"
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "rl_modules.run.tracking.wandb_copy", str(run.absolute()), mode],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,  # no terminal to prompt on, and no share in a Ctrl-C
            )
        self._relay = threading.Thread(target=self._relay_lines, daemon=True)
        self._relay.start()

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        try:
            self._process.wait(_SECONDS_TO_FINISH)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._relay.join(2)

    def _relay_lines(self) -> None:
        for line in self._process.stdout or ():
            self._say(line.rstrip())
        if self._process.wait():
            self._say(f"wandb: stopped early (see {self._log}); {self._retry}")
