"""Export a policy, with its normalizer and action scaling inside, as a file that runs without this package."""

from pathlib import Path

from launch.cli import entry
from launch.cli.flags import METHOD_HELP, Parser, import_method
from mpi_utils.atomic import write_output
from mpi_utils.errors import BadInput
from mpi_utils.paths import user_path


def parser() -> Parser:
    parser = Parser("export", __doc__)
    parser.add_argument("policy", metavar="RUN_OR_POLICY", help="a run directory, or a policy file such as best.pt")
    parser.add_argument("--to", required=True, choices=("onnx", "pt2"), help="ONNX, or a program of torch.export")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE")
    parser.add_shared("--skill", "for a policy with skills, the one to export, from 0")
    parser.add_argument("--env", help="the task, for a model.pt, which does not record its action bounds")
    parser.add_shared("--env-kwargs", "for an entity policy, a task with another object count")
    parser.add_argument("--method", metavar="MODULE:NAME", help=METHOD_HELP)
    return parser


def main(arguments: list[str]) -> None:
    flags = parser().parse(arguments)

    from rl_modules.acting.export import OUTPUT, exported, input_shapes
    from rl_modules.acting.policy_file import load_policy

    import_method(flags.method)
    policy, out = load_policy(flags.policy, flags.skill), user_path(flags.out)
    if out.suffix != f".{flags.to}":
        raise BadInput(f"--out must end in .{flags.to}, so that it can replace no other kind of file.")
    sizes = policy.inputs.sizes
    if flags.env or flags.env_kwargs or policy.origin.get("bounds_from_task"):
        from rl_modules.acting.saved_policy import task_for

        sizes = task_for(policy, flags.policy, flags.env, flags.env_kwargs, None, world=None).spec.sizes
    contents, gap = exported(policy, flags.policy, flags.to, sizes)
    write_output(out, contents)
    shapes = [_shown(name, shape) for name, shape in input_shapes(policy, sizes).items()]
    action = _shown(OUTPUT, [sizes.action] if policy.action_shape is None else policy.action_shape) + ", all float32"
    if policy.first_choice is not None:
        action = f"{_shown(OUTPUT, [])}, which is int64. The inputs are float32"
    print(f"wrote {flags.out}: {', '.join(shapes)} -> {action}")
    print(f"on random inputs it differs from the policy by at most {gap:.1g}")
    if layout := policy.origin.get("flat_layout"):
        parts = ", ".join("/".join(map(str, path)) for path, _, _ in layout["observation"])
        print(f"note: its inputs are flattened, and observation is these end to end: {parts}")
    if policy.action_repeat > 1:
        print(f"warning: it was trained to have each action held for {policy.action_repeat} steps")


def _shown(name: str, shape: list[int]) -> str:
    return f"{name} [{', '.join(map(str, ['batch', *shape]))}]"


if __name__ == "__main__":
    entry.run_alone(main)
