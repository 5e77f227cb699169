"""Print the path of a shipped sbatch script: sbatch "$(python -m launch.slurm one-node)" --env FetchPush"""

from pathlib import Path

from launch.cli import entry
from launch.cli.flags import Parser
from rl_modules.settings.parsing import choice

SCRIPTS = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.sbatch"))}


def main(arguments: list[str]) -> None:
    parser = Parser("slurm", __doc__)
    parser.add_argument("script", type=choice("script", list(SCRIPTS)), help=", ".join(SCRIPTS))
    print(SCRIPTS[parser.parse(arguments).script])


if __name__ == "__main__":
    entry.run_alone(main)
