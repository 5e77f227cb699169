"""From what the user gave to a run's settings, by merging named layers. Each beats those before it:

    default, method, scales, task, preset, variant, policy, config, flag

Values that follow from the given ones are marked `implied`. docs/usage.md says what each layer holds.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from types import NoneType
from typing import Any, get_args

from mpi_utils.errors import BadInput, unknown_name
from rl_modules.engine.sampling import Relabelling
from rl_modules.envs import catalog
from rl_modules.presets.measurements import spec_of
from rl_modules.presets.reading import PresetFiles
from rl_modules.presets.scales import Scales
from rl_modules.records.files import read_config
from rl_modules.run.aliases import stands_for, translate
from rl_modules.run.checks import idle_settings, refuse_any, refuse_idle_flags
from rl_modules.run.config_file import Config, config_values, read_config_file
from rl_modules.run.directory import pinned_preset, run_path
from rl_modules.run.method import Method, Preset
from rl_modules.run.method_settings import add_flags, aliases_of, groups_of, other_flags, settings_of
from rl_modules.run.options import Experiment
from rl_modules.run.registry import find_method, name_of
from rl_modules.run.warm_start import starting_preset
from rl_modules.settings import description_of
from rl_modules.settings.layers import UNMEASURED, Layers, Settings
from rl_modules.settings.parser import FlagParser, unreadable
from rl_modules.settings.parsing import flag
from rl_modules.settings.user_modules import refuse_import

Once = Callable[[Callable[[], Any]], Any]

_FOR_DISCRETE_ACTIONS, _WITHOUT_A_GOAL = "dqn", "sac"
_DATA_SETTINGS = {"dataset", "expert_percent", "random_percent"}


@dataclass(frozen=True)
class _Request:
    """What the user asked for, checked one value at a time."""

    name: str  # of the method
    method: Method
    parser: FlagParser
    typed: dict[str, Any]  # flags and a config file's keys, under the names that the user wrote
    flags: dict[str, Any]  # under the settings' own names
    written: dict[str, Any]  # the same for the config file
    recorded: dict[str, Any]  # all the settings of the earlier run that --config names
    notes: list[str]

    @property
    def given(self) -> dict[str, Any]:
        return self.written | self.flags

    @property
    def asked(self) -> dict[str, Any]:
        return self.recorded | self.given

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: each.field.default for name, each in settings_of(self.method).items()}

    @cached_property
    def env(self) -> str:
        return catalog.short_name(catalog.resolve(self.asked.get("env", Experiment.env)))

    @cached_property
    def mode(self) -> tuple[bool, bool]:
        """Whether the run collects episodes, and whether it reads data."""
        names_data = bool(_DATA_SETTINGS & self.asked.keys()) or not self.method.explores
        names_data |= bool(catalog.benchmark_of(self.env)) and self.method.takes_data
        online = self.asked.get("online", not names_data)
        return online, names_data or not online


def resolve(values: Mapping[str, Any], measures: bool = True) -> Settings:
    """The settings of a new run. `values` are flags by name, as text or as Python values; `method` may be a Method.

    Without `measures` the task is never built. The settings that depend on it are then left as the layers beneath have
    them, so the result can name a run or check flags, but not train.
    """
    request = _with_default_method(values, lambda work: work(), measures, may_have_begun=False)
    return _settings(request, _preset(request, measures))


def resolve_run(values: Mapping[str, Any], once: Once = lambda work: work(), measures: bool = True) -> Settings:
    """The same, with the preset that the run began with, or one that fits the policy that it starts from.

    `once` runs the work that measures the task and reads those files, and gives its result to every rank. The task of
    a run that has begun is not built.
    """
    request = _with_default_method(values, once, measures)

    def preset() -> Layers:
        first = _settings(request, _preset(request, measures=False))
        return pinned_preset(first) or _preset(request, measures, starting_preset(first))

    return _settings(request, once(preset))


def preview(values: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """What `--print-settings` shows, without building the task: the value and layer of each setting that is read."""
    settings = resolve_run(values, measures=False)
    idle = {name for names, _ in idle_settings(settings) for name in names}
    return {name: entry for name, entry in settings.explained().items() if name not in idle}


def _with_default_method(
    values: Mapping[str, Any], once: Once, measures: bool, may_have_begun: bool = True
) -> _Request:
    """Where the user names no method, a benchmark or a task with discrete actions or no goal gets one that suits it."""
    request = _read(values)
    benchmark = catalog.benchmark_of(request.env)
    if "method" in request.asked or (catalog.surely_has_goals(request.env, {}) and not benchmark):
        return request

    def suited() -> str:
        first = _settings(request, _preset(request, measures=False))
        if may_have_begun and pinned_preset(first):
            began_with = read_config(run_path(first))["settings"].get("method")
            defaults = (benchmark.default_method,) if benchmark else (_FOR_DISCRETE_ACTIONS, _WITHOUT_A_GOAL)
            return str(began_with) if began_with in defaults else request.name
        if benchmark:
            return benchmark.default_method
        if not measures:
            return request.name
        spec = spec_of(request.env, catalog.task_arguments(request.asked), request.asked.get("envs_per_rank"))
        return _FOR_DISCRETE_ACTIONS if spec.actions.is_discrete else request.name if spec.goal else _WITHOUT_A_GOAL

    return request if (name := once(suited)) == request.name else _read({**values, "method": name})


def _preset(request: _Request, measures: bool, of_a_policy: Preset | None = None) -> Layers:
    """The layers beneath what the user gave."""
    method, (_, has_data), layers = request.method, request.mode, Layers()
    asked = (of_a_policy or {}) | request.asked
    variant = asked.get("preset", Experiment.preset)
    base = "reference" if variant == "reference" else "fast"
    labels = catalog.labels_of(request.env)
    words = {base, variant, f"env={request.env}", *labels, *["data"] * has_data}
    files = PresetFiles(
        method.preset_file, words | {name for name in ("demos", "init_policy", "robot") if asked.get(name)}
    )
    if variant != base and not files.has_variant(variant):
        raise BadInput(
            f"--preset {variant} is for online runs of DDPG, TD3, SAC and TQC, "
            f"not for {'offline ' * has_data}--method {request.name}."
        )
    is_measurable = not (asked.get("encoder") or files.rules_out_measuring())
    scales = Scales(request.env, asked, measures, is_measurable, layers, request.defaults)
    own = method.preset(base, request.env, has_data) if method.preset else {}

    for layer in ("method", "scales", "task"):
        files.add(layer, layers, scales)
    layers.add("preset", own)
    files.add("variant", layers, scales)
    layers.add("policy", of_a_policy or {})

    try:
        for key, value in _checked(layers.values, own, request).items():
            layers.values[key] = tuple(value) if isinstance(value, list) else value
    except BadInput as error:
        raise BadInput(f"the {variant} preset of the method '{request.name}' is wrong: {error}") from error
    return layers


def _checked(values: Preset, own: Preset, request: _Request) -> Preset:
    """Those that the method declares, read as flags are. A family's file also holds values for its other methods."""
    declared, to_parse = settings_of(request.method), {}
    for key, value in values.items():
        if key in own and key not in declared and key not in other_flags():
            raise unknown_name("setting", key, declared)
        if key in declared and value is None and NoneType not in get_args(declared[key].kind):
            raise BadInput(f"'{key}' cannot be None.")
        if key in declared and declared[key].options.get("type") is not unreadable:
            to_parse[key] = value
    return request.parser.read(to_parse)


def _settings(request: _Request, preset: Layers) -> Settings:
    method, (online, has_data), layers = request.method, request.mode, preset.copy()
    given = request.given | {"env": request.env, "online": online}

    def imply(values: Preset) -> None:
        """Only what changes counts as implied."""
        for key, value in values.items():
            if layers.sources.get(key) == UNMEASURED or value != layers.values.get(key, request.defaults.get(key)):
                layers.add("implied", {key: value})

    layers.add("config", request.recorded)
    imply(_implied(given) | {"online": online})
    layers.add("config", request.written)
    layers.add("flag", request.flags)
    layers.values["env"] = request.env
    wants_relabelling = request.typed.get("relabel") and "relabel" in aliases_of(method)
    if wants_relabelling and not layers.values.get("relabel_percent", Relabelling.relabel_percent):
        if "relabel_percent" in given:
            raise BadInput("--relabel true contradicts a relabelled share of 0. Give one of them.")
        given["relabel_percent"] = 0.5
        imply({"relabel_percent": 0.5})
    if method.implied:
        imply(method.implied(layers.values, given))

    idle = [key for key, layer in preset.sources.items() if layer == "preset" and key not in settings_of(method)]
    notes = [f"the preset's '{key}' has no effect, since {request.name} has no such setting" for key in idle]
    groups = layers.build(groups_of(method, online, has_data))
    settings = Settings(groups, request.recorded | given, preset, layers.sources, request.notes + notes, method)
    refuse_idle_flags(settings, given)
    if method.check:
        method.check(settings, given)
    return settings


def _read(values: Mapping[str, Any]) -> _Request:
    name, method = chosen_method(values)
    parser, aliases = add_flags(FlagParser(), method), aliases_of(method)
    typed = parser.read({**values, "method": None if values.get("method") is None else name})
    file = typed.pop("config", None)
    config = Config({}, {}) if file is None else read_config_file(file, parser)
    (flags, notes), (written, file_notes) = translate(typed, aliases), translate(config.typed, aliases)
    if "env" not in flags:
        refuse_import(file, (config.recorded | written).get("env", ""))
    for key, declared in settings_of(method).items():
        if (rivals := {key, *description_of(declared.field).replaces}) & flags.keys():
            written = {each: value for each, value in written.items() if each not in rivals}
    notes = list(dict.fromkeys(file_notes + notes))
    request = _Request(name, method, parser, config.typed | typed, flags, written, config.recorded, notes)
    _refuse_foreign_flags(request)
    return request


def chosen_method(values: Mapping[str, Any]) -> tuple[str, Method]:
    """The method that these values choose, directly or through their config file, and its name."""
    named, file = values.get("method"), values.get("config")
    if isinstance(named, Method):
        return name_of(named), named
    if named is None and file is not None:
        named = config_values(os.fspath(file))[0].get("method")
        if isinstance(named, str):
            refuse_import(os.fspath(file), named, "--method")
    if not isinstance(named, str | None):
        raise BadInput(f"the method must be a name or a Method, not {named!r}. See docs/adding-a-method.md.")
    name = Experiment.method if named is None else named
    return name, find_method(name)


def _refuse_foreign_flags(request: _Request) -> None:
    name, (online, has_data) = request.name, request.mode
    if has_data and not request.method.takes_data:
        raise BadInput(f"--method {name} learns from its own episodes alone, so it takes no data and must be online.")
    groups = groups_of(request.method, online, has_data)
    mode = "online" if not has_data else "offline then online" if online else "offline"
    honoured, aliases = {field.name for group in groups for field in fields(group)}, aliases_of(request.method)
    for key, reason in request.method.unused.items():
        refuse_any(request.given, [key], f"for --method {name}, which {reason}")
    for key in request.given:
        if key not in honoured:
            spelt = next((typed for typed in request.typed if stands_for(typed, aliases) == key), key)
            raise BadInput(f"{flag(spelt)} has no meaning for {mode} --method {name}.")


def _implied(given: dict[str, Any]) -> dict[str, Any]:
    """The values that follow from the given ones."""
    implied: dict[str, Any] = {}
    for one, other in (("expert_percent", "random_percent"), ("random_percent", "expert_percent")):
        if one in given:
            implied[other] = round(1 - given[one], 12)
    if sizes := given.get("hidden_sizes"):  # for a user's own networks, which may read only these two
        implied |= {"hidden_size": max(sizes), "hidden_layers": len(sizes)}
    elif given.keys() & {"hidden_size", "hidden_layers"}:
        implied["hidden_sizes"] = ()
    if given.get("init_critics"):
        implied["critic_warmup"] = 0
    if "n_batches" in given:
        implied["update_per_step"] = None
    if "episode_steps" in given:
        implied["safe_cut"] = False
    if given.get("relabel_at") == "store":
        implied["imitation"] = 0.0
    return implied
