"""A job array whose tasks each run the one-node script with their own flags."""

import shlex
from collections.abc import Sequence
from pathlib import Path


def array_script(runs: Sequence[Sequence[str]], at_a_time: int | None = None) -> str:
    """`runs` holds each task's flags of `train`. They are quoted, so the shell never interprets them."""
    lines = Path(__file__).with_name("one-node.sbatch").read_text().splitlines()
    directives = [line for line in lines if line.startswith("#SBATCH")]
    body = lines[lines.index(directives[-1]) + 1 :]
    cases = [f"  {task}) set -- {shlex.join(flags)} ;;" for task, flags in enumerate(runs)]
    tasks = f"0-{len(runs) - 1}" + (f"%{at_a_time}" if at_a_time else "")
    header = ["#!/bin/bash", "# Written by launch.sweep.", *directives, f"#SBATCH --array={tasks}", ""]
    return "\n".join([*header, 'case "$SLURM_ARRAY_TASK_ID" in', *cases, "  *) exit 2 ;;", "esac", *body, ""])
