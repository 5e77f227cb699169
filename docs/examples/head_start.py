"""DDPG whose actor first copies the warm-up's actions towards the states that they led to: head_start:METHOD"""

from dataclasses import dataclass

from torch import Tensor, nn

import rl_modules as rl
from rl_modules.methods.ddpg import DDPG, DDPGSettings


@dataclass(frozen=True)
class HeadStartSettings:
    cloning_cycles: int = rl.setting(5, "cycles of cloning, between the warm-up and DDPG", 1)


class Cloning(rl.Learner):
    """Trains another learner's actor."""

    extra_goals = {"soon": rl.Goals(future=1.0, discount=0.7)}  # noqa: RUF012
    reads_fields = ("obs", "achieved", "action")
    recordable = True

    def __init__(self, agent: rl.Learner) -> None:
        super().__init__(agent.inputs)
        self.actor = agent.actor

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.actor: 1e-3}

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        rows, goal = sample.rows, sample.goals["soon"].achieved
        return {"state": self.inputs(rows.obs, rows.achieved, goal), "action": self.inputs.unit_action(rows.action)}

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        loss = (self.actor(batch["state"]).tanh() - batch["action"]).square().mean()
        return loss, {"Loss/cloning": loss}


class HandOver(rl.Hooks):
    """Starts DDPG's target from the cloned actor, and counts the cycles of each stage."""

    def __init__(self, agent: DDPG) -> None:
        self.agent, self.cycles = agent, {}

    def before_updates(self, stage: str, cycle: int) -> None:
        if (stage, cycle) == ("online", 1):
            self.agent.target_actor.load_state_dict(self.agent.actor.state_dict())

    def after_cycle(self, stage: str, cycle: int) -> None:
        self.cycles[stage] = cycle

    def metrics(self) -> dict[str, float]:
        return {f"Train/{stage}_cycles": count for stage, count in self.cycles.items()}


def build(context: rl.RunContext) -> rl.Plan:
    settings, bounds = context.settings, context.task.contract.reward_bounds
    agent = context.synchronised(DDPG(context.inputs, context.networks, settings[DDPGSettings], bounds))
    policy, average = context.policy(agent)
    buffer, replay = context.replay(shared=True)
    collector = context.collector(context.exploration(policy), buffer)
    learning = context.job("agent", agent, [replay], average=average)
    cloning = context.job("cloning", Cloning(agent), [replay])
    stages = [
        *context.warm_up(collector),
        context.stage("cloning", [cloning], cycles=settings[HeadStartSettings].cloning_cycles),
        context.stage("online", [learning], collector),
    ]
    return context.plan(policy, stages, HandOver(agent))


def preset(name: str, task: str, has_data: bool) -> dict[str, object]:
    return {"warmup_episodes": 100, "hidden_size": 64, "relative_goal": True, "gamma": 0.9, "action_l2": 0.1}


GROUPS = (HeadStartSettings, DDPGSettings, rl.TargetSettings)
METHOD = rl.Method(GROUPS, preset, build, explores=True, takes_data=False)
