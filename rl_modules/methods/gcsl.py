"""GCSL (Ghosh et al. 2021, arXiv 1912.06088): regress on relabelled actions. Without relabelling it is GCBC."""

from dataclasses import dataclass, fields

from torch import Tensor, nn

from rl_modules.builders.method import Method, Preset
from rl_modules.builders.offline import offline_method, presets
from rl_modules.builders.sampled_goals import DatasetPresets
from rl_modules.envs.tasks.ogbench.datasets import DATASETS
from rl_modules.learners.base import Batch, Learner, Metrics, regression_loss
from rl_modules.learners.sampled_goals import GoalSampling
from rl_modules.networks.families import Networks
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.settings import setting


@dataclass(frozen=True)
class GCSLSettings:
    lr_actor: float = setting(5e-4, "learning rate of the policy", 0, search="1e-4:5e-3:log")


class GCSL(Learner):
    recordable = True

    def __init__(self, inputs: Preprocessor, networks: Networks, settings: GCSLSettings) -> None:
        super().__init__(inputs)
        self.settings = settings
        self.actor = networks.actor(inputs.width, inputs.sizes.action)

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: self.settings.lr_actor}

    def loss(self, batch: Batch) -> tuple[Tensor, Metrics]:
        loss = regression_loss(self.actor(batch["state"]).tanh(), batch["action"])
        return loss, {"Loss/actor": loss}


_NOT_OURS = (
    "gamma",
    "lr_critic",
    "polyak",
    "target_step",
    "graph_nodes",
    *(each.name for each in fields(GoalSampling)),
)


def _relabelling(share: float, title: str) -> Method:
    def preset(name: str, task: str, has_data: bool) -> Preset:
        if task not in DATASETS:
            return presets({}, {})(name, task, has_data) | {"relabel_percent": share}
        # OGBench's data has no goals of its own, so what it calls GCBC takes later states.
        values = DatasetPresets()(name, task, has_data) | {"relabel_percent": 1.0}
        return {key: value for key, value in values.items() if key not in _NOT_OURS}

    return offline_method(GCSL, GCSLSettings, preset, learns_values=False, title=title)


METHODS = {"gcsl": _relabelling(1.0, "GCSL"), "gcbc": _relabelling(0.0, "GCBC")}
