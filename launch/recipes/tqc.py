"""TQC+HER. The `reference` preset is that of rl-baselines3-zoo."""

from launch.recipes import sac
from launch.recipes.base import Preset
from launch.recipes.off_policy import Presets, recipe
from rl_modules.learners.tqc import TQC, TQCSettings

REFERENCE: Preset = sac.REFERENCE | {
    "hidden_size": 512,
    "batch_size": 2048,
    "gamma": 0.95,
    "lr_actor": 1e-3,
    "lr_critic": 1e-3,
    "lr_alpha": 1e-3,
    "polyak": 0.95,
    "relabel_at": "sample",
    "n_epochs": 200,
}
_REACH: Preset = {"hidden_size": 64, "hidden_layers": 2, "batch_size": 256, "n_critics": 1, "polyak": 0.995}
BY_TASK = {("reference", "FetchReach"): _REACH | {"n_epochs": 4}}
FAST: Preset = sac.FAST | {"n_quantiles": 10, "dropped_quantiles": 1}

RECIPES = {"tqc": recipe(TQC, TQCSettings, Presets(REFERENCE, FAST, BY_TASK), sac.check)}
