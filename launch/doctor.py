"""Check MPI, the simulator, the GPU, the compiler, rendering and any launcher, and say how to mend each."""

from typing import TYPE_CHECKING

from launch.cli import entry
from launch.cli.flags import Parser
from launch.tools import checks
from mpi_utils.errors import Failure
from mpi_utils.launcher import announced

if TYPE_CHECKING:
    from mpi_utils.world import World


def report(mpi: checks.Finding) -> None:
    findings = {"MPI": mpi, "simulator": checks.simulator(), "GPU": checks.gpu()}
    findings |= {"compiler": checks.kernel(), "rendering": checks.rendering()}
    for name, finding in findings.items():
        print(f"{finding.verdict:<8}{name:<11}{finding.text}", flush=True)
    if broken := [name for name, finding in findings.items() if finding.verdict == checks.BROKEN]:
        raise Failure(f"training cannot work until these are mended: {', '.join(broken)}.")


def alone(arguments: list[str]) -> None:
    Parser("doctor", __doc__).parse(arguments)
    report(checks.mpirun())


def under_a_launcher(world: "World", arguments: list[str]) -> None:
    Parser("doctor", __doc__).parse(arguments)
    mpi = checks.Finding(checks.OK, checks.describe_world(world))
    world.on_root(lambda: report(mpi))


if __name__ == "__main__":
    entry.run(under_a_launcher) if announced() else entry.run_alone(alone)
