"""Train methods x tasks x seeds, here or as a SLURM job array. Finished runs are skipped; others continue."""

import argparse
import hashlib
import itertools
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from launch.cli import entry
from launch.cli.flags import Parser
from launch.slurm.array import array_script
from mpi_utils.atomic import replacing, writing
from mpi_utils.cores import allowed_cores
from mpi_utils.errors import BadInput, Failure, Paused
from mpi_utils.launcher import announced
from mpi_utils.pause import relaying
from rl_modules.settings.parsing import number

MOST_RUNS = 1000  # what a SLURM array holds by default
_OURS = ("--method", "--env", "--env-name", "--seed", "--run-dir", "--save-dir")

Runs = dict[Path, list[str]]  # each one's flags of `train`


def parser() -> Parser:
    parser = Parser("sweep", f"{__doc__} Flags after a lone -- go to every launch.train.")
    parser.add_argument("--methods", nargs="+", default=["ddpg"], metavar="METHOD")
    parser.add_argument("--envs", nargs="+", default=["FetchReach"], metavar="TASK")
    parser.add_argument("--seeds", nargs="+", type=number(int, 0, 2**32 - 1), default=[0, 1, 2], metavar="N")
    parser.add_argument("--out", type=Path, default=Path("runs/sweep"), help="runs go to OUT/TASK/METHOD/seedN")
    parser.add_argument("--np", type=number(int, 1), help="ranks per run; by default 8, and here at most the cores")
    parser.add_switch("--slurm", "submit a job array")
    parser.add_argument("--sbatch", metavar="OPTIONS", help='more options of sbatch: --sbatch="--partition=cpu"')
    parser.add_switch("--dry-run", "show what would run; with --slurm, write the script too")
    return parser


def main(arguments: list[str]) -> None:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    flags, shared = parser().parse(arguments[:split]), arguments[split + 1 :]
    if (launch := announced()) and launch.tasks > 1:
        raise BadInput("launch.sweep starts mpirun itself. Run it alone, with --np.")
    if flags.sbatch and not flags.slurm:
        raise BadInput("--sbatch has no meaning without --slurm.")
    if runs := unfinished_runs(flags, shared):
        (submit if flags.slurm else run_here)(runs, flags)


def unfinished_runs(flags: argparse.Namespace, shared: list[str]) -> Runs:
    """Checks every run's flags and directory, so that a mistake shows before anything starts."""
    axes = [dict.fromkeys(values) for values in (flags.seeds, flags.envs, flags.methods)]
    if (total := len(axes[0]) * len(axes[1]) * len(axes[2])) > MOST_RUNS:
        raise BadInput(f"this sweep has {total:,} runs, and the most is {MOST_RUNS:,}. Split it.")
    for argument in shared:
        if argument.partition("=")[0].replace("_", "-") in _OURS:
            raise BadInput(f"the sweep sets {argument} itself; use --methods, --envs, --seeds and --out.")

    from launch.cli.train_flags import resolve, resolve_run
    from rl_modules.run.directory import RunDirectory, file_name
    from rl_modules.settings.groups import Experiment

    runs: Runs = {}
    for seed, env, method in itertools.product(*axes):
        own = [f"--env={env}", f"--method={method}", f"--seed={seed}", *shared]
        task = resolve(own)[Experiment].env
        path = flags.out.expanduser().absolute() / file_name(task) / file_name(method) / f"seed{seed}"
        runs[path] = [*own, f"--run-dir={path}"]
    directories = {path: RunDirectory(resolve_run(own)) for path, own in runs.items()}
    unfinished = {path: own for path, own in runs.items() if not directories[path].is_finished()}
    print(f"{len(runs)} run(s), of which {len(runs) - len(unfinished)} already finished", flush=True)
    return unfinished


def run_here(runs: Runs, flags: argparse.Namespace) -> None:
    ranks = flags.np or min(8, len(allowed_cores()))
    launcher = ["mpirun", "-np", str(ranks)] if ranks > 1 else []
    failed = []
    with relaying(signal.SIGINT, signal.SIGTERM, signal.SIGUSR1) as (variables, received):
        for path, own in runs.items():
            command = [*launcher, sys.executable, "-m", "launch.train", *own]
            print(shlex.join(command), flush=True)
            status = 0 if flags.dry_run else _call(command, variables)
            if status == Paused.status or received:
                raise Paused(f"the sweep stopped at {path}. The same command continues.")
            if status:
                failed.append(str(path))
    if failed:
        raise Failure(f"{len(failed)} of {len(runs)} run(s) failed: {', '.join(failed)}")


def submit(runs: Runs, flags: argparse.Namespace) -> None:
    try:
        options = shlex.split(flags.sbatch or "")
    except ValueError as error:
        raise BadInput(f"--sbatch cannot be split into options: {error}.") from error
    out, text = flags.out.expanduser().absolute(), array_script(list(runs.values())).encode()
    script = out / "slurm" / f"array-{hashlib.sha256(text).hexdigest()[:8]}.sbatch"
    with writing(out):
        script.parent.mkdir(parents=True, exist_ok=True)
        with replacing(script) as file:
            file.write(text)
    log = f"{str(script.parent).replace('%', '%%')}/%A_%a.out"
    command = ["sbatch", f"--ntasks={flags.np or 8}", f"--output={log}", *options, str(script)]
    print(shlex.join(command), flush=True)
    if not flags.dry_run and _call(command, {}):
        raise Failure("sbatch did not accept the array.")


def _call(command: list[str], variables: dict[str, str]) -> int:
    try:
        # Its own session: Ctrl-C must not reach Open MPI's mpirun, which would kill ranks that are still saving.
        environment = entry.child_environment(variables)
        return subprocess.call(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)
    except FileNotFoundError as error:
        raise BadInput(f"{command[0]} is not on the PATH.") from error


if __name__ == "__main__":
    entry.run_alone(main)
