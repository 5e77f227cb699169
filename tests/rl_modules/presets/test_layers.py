"""The preset files, and the order in which layers beat each other."""

import re
from dataclasses import dataclass

import gymnasium
import pytest

import rl_modules as rl
from commands import FIXTURES, TOY
from rl_modules.envs import catalog
from rl_modules.methods.ddpg import DDPG, DDPGSettings
from rl_modules.presets.reading import FOLDER
from rl_modules.presets.scales import Scales
from rl_modules.run.method_settings import other_flags
from rl_modules.run.resolve import preview, resolve
from rl_modules.settings.files import read_mapping
from runs import KEYWORDS

LAYERS = ("method", "scales", "task", "variant")
LONG = {"max_episode_steps": 250}


def test_the_files_name_only_settings_tasks_and_formulas_that_exist():
    """A misspelt word would silently never apply."""
    words = {"fast", "reference", "large", "sample-efficient", "data", "demos", "init_policy", "robot", "always"}
    words |= {label for env_id in gymnasium.registry for label in catalog.labels_of(env_id)}
    names, settings = {catalog.short_name(env_id) for env_id in gymnasium.registry}, other_flags().keys()
    for path in FOLDER.glob("*.yaml"):
        file = read_mapping(path)
        assert file.keys() <= {*LAYERS, "builds_on", "never_measured", "arguments"}, path
        assert all((FOLDER / f"{base}.yaml").exists() for base in file.get("builds_on", ())), path
        entries = [entry for layer in LAYERS for entry in file.get(layer, {}).items()]
        conditions = [*dict(entries), *file.get("builds_on", {}).values(), *file.get("never_measured", ())]
        for word in " ".join([*conditions, *file.get("arguments", ())]).replace("!", "").split():
            choices = set(word.removeprefix("env=").split("|"))
            assert "(" in word or choices <= (names if word.startswith("env=") else words), (path, word)
        assert {name for _, values in entries for name in values} <= settings, path
        assert all(hasattr(Scales, formula) for formula in re.findall(r"(\w+)\(", str(entries))), path


def test_each_layer_beats_those_before_it(tmp_path):
    def gamma(**values):
        return tuple(preview(values)["gamma"].values())

    (config := tmp_path / "mine.yaml").write_text("gamma: 0.6")
    own = rl.off_policy_method(DDPG, DDPGSettings, rl.Presets(fast={"gamma": 0.7, "batch_size": 7}))
    hand = {"env": "HandReach", "env_kwargs": LONG}
    assert gamma(preset="reference") == (0.98, "default")
    assert gamma() == (0.95, "method")
    assert gamma(env_kwargs=LONG) == (0.99, "scales")
    assert gamma(**hand) == (0.8, "task")
    assert gamma(**hand, method=own) == (0.7, "preset")
    assert gamma(**hand, method=own, config=config) == (0.6, "config")
    assert gamma(**hand, method=own, config=config, gamma=0.5) == (0.5, "flag")
    assert preview({"method": own, "preset": "large"})["batch_size"] == {"value": 4096, "from": "variant"}
    assert preview({"preset": "large", "init_policy": FIXTURES / "policy-v1.pt"})["hidden_size"]["from"] == "policy"


@pytest.mark.parametrize("preset", ["fast", "sample-efficient"])
@pytest.mark.parametrize("env", [TOY, "FetchPick"])
def test_a_value_that_is_printed_without_building_the_task_is_the_one_that_the_run_gets(env, preset):
    values = {"env": env, "preset": preset}
    known = {name: entry for name, entry in preview(values).items() if entry["from"] != "to be measured"}
    measured = resolve(values).explained()
    assert 50 < len(known) < len(measured)
    assert known == {name: measured[name] for name in known}


@pytest.mark.usefixtures("one_thread")
def test_a_run_keeps_its_measured_values_and_their_layers(tmp_path):
    values = {"env": TOY, "run_dir": tmp_path, **KEYWORDS}
    assert preview(values)["moved_distance"]["from"] == "to be measured"
    rl.train(**values)
    assert preview(values)["moved_distance"] == resolve(values).explained()["moved_distance"]
    assert preview(values)["moved_distance"]["from"] == "scales"


@pytest.mark.parametrize(
    ("name", "switch"),
    [("per_alpha", {"use_per": True}), ("disc_lr", {"reward_type": "disc"}), ("token_size", {"network": "eit"})],
)
def test_a_setting_is_printed_only_where_the_run_reads_it(name, switch):
    assert name not in preview({"env": "PushCubes-v0"})
    assert name in preview({"env": "PushCubes-v0", **switch})


def test_a_switch_of_another_network_is_refused_even_as_false():
    with pytest.raises(ValueError, match="--norm-gains has no meaning with --network mlp"):
        preview({"norm_gains": False})
    assert "short_tests" not in preview({"short_tests": False, "init_critics": False, "graph_search": False})


def test_a_users_setting_may_have_the_name_of_one_that_its_method_lacks():
    @dataclass(frozen=True)
    class Own:
        particles: int = rl.setting(3, "of a particle filter", 1)

    method = rl.Method((Own,), None, lambda context: None, explores=True)
    assert preview({"method": method, "particles": 5})["particles"] == {"value": 5, "from": "flag"}
