"""Keeps programs working that use the module paths and class names of earlier releases.

This table serves all the packages. It lives here because every one of them may import this package.
"""

import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# An earlier module path, and the module or modules that hold its contents now.
MODULES: dict[str, str | tuple[str, ...]] = {
    "her_modules.places": "her_modules.indices",
    "her_modules.resident": "her_modules.device_cache",
    "her_modules.store": "her_modules.replay_buffer",
    "launch.banner": "rl_modules.run.banner",
    "launch.benchmarks": "launch.tools.benchmarks",
    "launch.benchmarks.one_core": "launch.tools.benchmarks.one_core",
    "launch.benchmarks.peer": "launch.tools.benchmarks.peer",
    "launch.benchmarks.whole_run": "launch.tools.benchmarks.whole_run",
    "launch.checks": "launch.tools.checks",
    "launch.config_file": "rl_modules.settings.config_file",
    "launch.console": "rl_modules.run.console",
    "launch.curriculum_pictures": "rl_modules.methods.outpace.pictures",
    "launch.dataset_checks": "rl_modules.data.checks",
    "launch.dataset_summary": "rl_modules.data.summary",
    "launch.dataset_tools": "launch.tools.datasets",
    "launch.entity_pictures": ("rl_modules.methods.ecrl.pictures", "rl_modules.perception.overlay"),
    "launch.entry": "launch.cli.entry",
    "launch.flag_checks": "rl_modules.settings.checks",
    "launch.flags": ("launch.cli.flags", "rl_modules.settings.parsing", "rl_modules.settings.parser"),
    "launch.generation": "rl_modules.data.generation",
    "launch.goal_examples": "rl_modules.methods.outpace.goal_examples",
    "launch.legacy_flags": "rl_modules.settings.aliases",
    "launch.plots": "rl_modules.run.plots",
    "launch.pretraining": "rl_modules.pretraining",
    "launch.pretraining.folder": "rl_modules.pretraining.folder",
    "launch.pretraining.job": "rl_modules.pretraining.job",
    "launch.pretraining.labels": "rl_modules.pretraining.labels",
    "launch.pretraining.pictures": "rl_modules.pretraining.pictures",
    "launch.pretraining.scores": "rl_modules.pretraining.scores",
    "launch.provenance": "rl_modules.run.provenance",
    "launch.recipes.base": "rl_modules.builders.method",
    "launch.recipes.curriculum_agent": "rl_modules.methods.outpace.agent",
    "launch.recipes.ddpg": ("rl_modules.methods.ddpg", "rl_modules.builders.off_policy"),
    "launch.recipes.disk": "rl_modules.methods.disk.method",
    "launch.recipes.ecrl": "rl_modules.methods.ecrl.method",
    "launch.recipes.entity_agent": "rl_modules.methods.ecrl.agent",
    "launch.recipes.inputs": "rl_modules.builders.networks",
    "launch.recipes.off_policy": "rl_modules.builders.off_policy",
    "launch.recipes.offline": (
        "rl_modules.builders.offline",
        "rl_modules.methods.gofar",
        "rl_modules.methods.gcsl",
        "rl_modules.methods.wgcsl",
        "rl_modules.methods.actionable",
        "rl_modules.methods.gciql",
    ),
    "launch.recipes.outpace": "rl_modules.methods.outpace.method",
    "launch.recipes.replay_agent": "rl_modules.builders.replay_agent",
    "launch.recipes.sac": "rl_modules.methods.sac",
    "launch.recipes.skill_agent": "rl_modules.methods.disk.agent",
    "launch.recipes.td3": "rl_modules.methods.td3",
    "launch.recipes.tqc": "rl_modules.methods.tqc",
    "launch.recipes.workshop": "rl_modules.builders.context",
    "launch.reports": "launch.tools.reports",
    "launch.reports.curves": "launch.tools.reports.curves",
    "launch.reports.groups": "launch.tools.reports.groups",
    "launch.reports.statistics": "launch.tools.reports.statistics",
    "launch.reports.table": ("launch.tools.reports.table", "rl_modules.run.csv_text"),
    "launch.run_directory": "rl_modules.run.directory",
    "launch.run_files": "rl_modules.run.files",
    "launch.run_outputs": "rl_modules.run.outputs",
    "launch.saved_policy": "rl_modules.acting.saved_policy",
    "launch.settings": "rl_modules.settings.groups",
    "launch.skill_pictures": "rl_modules.methods.disk.pictures",
    "launch.small_files": "rl_modules.data.small_files",
    "launch.tracking": "rl_modules.run.tracking",
    "launch.tracking.tensorboard_events": "rl_modules.run.tracking.tensorboard_events",
    "launch.tracking.wandb_child": "rl_modules.run.tracking.wandb_child",
    "launch.tracking.wandb_copy": "rl_modules.run.tracking.wandb_copy",
    "launch.train_flags": "launch.cli.train_flags",
    "launch.training": "rl_modules.run.trainer",
    "launch.training_data": "rl_modules.data.training_data",
    "launch.video": "rl_modules.run.video",
    "rl_modules.behaviours": "rl_modules.acting.behaviours",
    "rl_modules.capture": "rl_modules.accel.capture",
    "rl_modules.checkpoint": "rl_modules.engine.checkpoint",
    "rl_modules.checkpoint_files": "rl_modules.engine.checkpoint_files",
    "rl_modules.entities": "rl_modules.envs.entities",
    "rl_modules.envs.ant_maze": "rl_modules.envs.tasks.ant_maze",
    "rl_modules.envs.batch": "rl_modules.envs.vector",
    "rl_modules.envs.changing_ants": "rl_modules.envs.tasks.changing_ants",
    "rl_modules.envs.far_fetch": "rl_modules.envs.tasks.far_fetch",
    "rl_modules.envs.far_goal": "rl_modules.envs.tasks.far_goal",
    "rl_modules.envs.fetch_symmetry": "rl_modules.envs.tasks.fetch_symmetry",
    "rl_modules.envs.gated_point": "rl_modules.envs.tasks.gated_point",
    "rl_modules.envs.mazes": "rl_modules.envs.tasks.mazes",
    "rl_modules.envs.own_tasks": "rl_modules.envs.tasks.registration",
    "rl_modules.envs.point_maze": "rl_modules.envs.tasks.point_maze",
    "rl_modules.envs.scripted": "rl_modules.envs.tasks.scripted",
    "rl_modules.envs.tabletop": "rl_modules.envs.tasks.tabletop",
    "rl_modules.envs.tabletop.cameras": "rl_modules.envs.tasks.tabletop.cameras",
    "rl_modules.envs.tabletop.env": "rl_modules.envs.tasks.tabletop.env",
    "rl_modules.envs.tabletop.frames": "rl_modules.envs.tasks.tabletop.frames",
    "rl_modules.envs.tabletop.mirrors": "rl_modules.envs.tasks.tabletop.mirrors",
    "rl_modules.envs.tabletop.physics": "rl_modules.envs.tasks.tabletop.physics",
    "rl_modules.envs.tabletop.pusher": "rl_modules.envs.tasks.tabletop.pusher",
    "rl_modules.envs.tabletop.rows": "rl_modules.envs.tasks.tabletop.rows",
    "rl_modules.envs.tabletop.scenes": "rl_modules.envs.tasks.tabletop.scenes",
    "rl_modules.envs.tabletop.tables": "rl_modules.envs.tasks.tabletop.tables",
    "rl_modules.envs.worlds": "rl_modules.envs.tasks.worlds",
    "rl_modules.evaluation": "rl_modules.acting.evaluation",
    "rl_modules.goals": "rl_modules.methods.outpace",
    "rl_modules.goals.curriculum": "rl_modules.methods.outpace.curriculum",
    "rl_modules.goals.evidence": "rl_modules.methods.outpace.evidence",
    "rl_modules.goals.matching": "rl_modules.methods.outpace.matching",
    "rl_modules.goals.meta_nml": "rl_modules.methods.outpace.meta_nml",
    "rl_modules.goals.reach_rate": "rl_modules.methods.outpace.reach_rate",
    "rl_modules.goals.segments": "rl_modules.methods.outpace.segments",
    "rl_modules.goals.timeline": "rl_modules.methods.outpace.timeline",
    "rl_modules.goals.walk": "rl_modules.methods.outpace.walk",
    "rl_modules.guards": "rl_modules.engine.guards",
    "rl_modules.her_model": "rl_modules.acting.her_model",
    "rl_modules.interactions": "rl_modules.methods.ecrl.interactions",
    "rl_modules.job": "rl_modules.engine.job",
    "rl_modules.keepers": "rl_modules.engine.writers",
    "rl_modules.learners.actionable": "rl_modules.methods.actionable",
    "rl_modules.learners.ddpg": "rl_modules.methods.ddpg",
    "rl_modules.learners.ecrl": "rl_modules.methods.ecrl.learner",
    "rl_modules.learners.gciql": "rl_modules.methods.gciql",
    "rl_modules.learners.gcsl": "rl_modules.methods.gcsl",
    "rl_modules.learners.gofar": "rl_modules.methods.gofar",
    "rl_modules.learners.sac": "rl_modules.methods.sac",
    "rl_modules.learners.td3": "rl_modules.methods.td3",
    "rl_modules.learners.tqc": "rl_modules.methods.tqc",
    "rl_modules.learners.wgcsl": "rl_modules.methods.wgcsl",
    "rl_modules.loop": ("rl_modules.engine.loop", "rl_modules.engine.cycles"),
    "rl_modules.networks.compiler": "rl_modules.accel.compiler",
    "rl_modules.networks.entity_inputs": "rl_modules.networks.entity_preprocessor",
    "rl_modules.networks.factory": ("rl_modules.networks.families", "rl_modules.networks.actor_files"),
    "rl_modules.networks.fused": "rl_modules.accel.fused",
    "rl_modules.networks.inputs": "rl_modules.networks.preprocessor",
    "rl_modules.networks.observation_inputs": "rl_modules.networks.observation_preprocessor",
    "rl_modules.outcomes": "rl_modules.engine.outcomes",
    "rl_modules.plan": "rl_modules.engine.plan",
    "rl_modules.policy": ("rl_modules.acting.policy", "rl_modules.acting.policy_file"),
    "rl_modules.rewards.aim": "rl_modules.methods.outpace.aim",
    "rl_modules.rewards.neighbours": "rl_modules.methods.disk.neighbours",
    "rl_modules.rollout": "rl_modules.acting.rollout",
    "rl_modules.skills": "rl_modules.methods.disk",
    "rl_modules.skills.library": "rl_modules.methods.disk.library",
    "rl_modules.skills.rollouts": "rl_modules.acting.skill_rollouts",
    "rl_modules.skills.scores": "rl_modules.acting.skill_scores",
    "rl_modules.sub_goals": "rl_modules.methods.ecrl.sub_goals",
    "rl_modules.tape": "rl_modules.accel.tape",
    "rl_modules.tensor_files": "rl_modules.networks.tensor_files",
    "rl_modules.update": "rl_modules.engine.optimizer",
    "rl_modules.warm_start": "rl_modules.acting.warm_start",
}
# An earlier name, and what it is called now. A name that meant two things has two entries.
NAMES = (
    ("Average", "EMA"),
    ("Batch", "VectorEnv"),
    ("Contract", "TaskSpec"),
    ("EntityInputs", "EntityPreprocessor"),
    ("Inputs", "Preprocessor"),
    ("Keeper", "EpisodeWriter"),
    ("Locator", "IndexSampler"),
    ("ObservationInputs", "ObservationPreprocessor"),
    ("Places", "SampleIndices"),
    ("Played", "Rollouts"),
    ("Pool", "ReplaySource"),
    ("Recipe", "Method"),
    ("Resident", "DeviceCache"),
    ("Source", "Collector"),
    ("Step", "StepResult"),
    ("Step", "UpdateStep"),
    ("Store", "ReplayBuffer"),
    ("Training", "Trainer"),
    ("Update", "FlatOptimizer"),
    ("Workshop", "RunContext"),
    ("recipe", "off_policy_method"),
    ("RECIPE", "METHOD"),
    ("build", "METHOD.build"),
    ("preset", "METHOD.preset"),
)


class _MovedModule(ModuleType):
    """Stands at an earlier path, and passes reads and writes on to the modules that hold its contents now."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        if name == "RECIPES":
            return {key: value for home in _homes(self) for key, value in getattr(home, "METHODS", {}).items()}
        if not name.startswith("__"):
            for present in (name, *(new for old, new in NAMES if old == name)):
                for home in _homes(self):
                    with suppress(AttributeError):
                        return attrgetter(present)(home)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        is_own = name.startswith("__") or isinstance(value, _MovedModule)
        if holders := [] if is_own else [home for home in _homes(self) if hasattr(home, name)]:
            setattr(holders[0], name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        present = {name for home in _homes(self) for name in vars(home)}
        return sorted(present | {old for old, new in NAMES if new in present})


class _Finder:
    """Python asks this last, so only for modules that do not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in MODULES:
            return None
        return ModuleSpec(name, cast(Any, self), is_package=any(old.startswith(f"{name}.") for old in MODULES))

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _MovedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        _homes(module)


def _homes(module: ModuleType) -> list[ModuleType]:
    paths = MODULES[module.__name__]
    return [importlib.import_module(path) for path in ([paths] if isinstance(paths, str) else paths)]


def install() -> None:
    """Makes the earlier module paths importable."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.append(_Finder())


def keep_in(namespace: dict[str, Any]) -> None:
    """Adds the earlier names of its classes to a module that kept its own path."""
    namespace.update({old: namespace[new] for old, new in NAMES if new in namespace and old not in namespace})


def also_takes(**renamed: str) -> Callable[[Function], Function]:
    """Lets a function take arguments by their earlier names too: `@also_takes(shop="context")`."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            return function(*arguments, **{renamed.get(name, name): value for name, value in keywords.items()})

        signature = inspect.signature(function)
        earlier = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in renamed]
        cast(Any, call).__signature__ = signature.replace(parameters=[*signature.parameters.values(), *earlier])
        return cast(Function, call)

    return decorate


def attribute(present: str) -> Any:
    """An attribute's earlier name, for the body of a class: `shop = attribute("context")`."""
    return property(attrgetter(present), lambda self, value: setattr(self, present, value))
