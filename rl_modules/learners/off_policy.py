"""What DDPG, TD3, SAC and TQC share: importance weights for the critic, and two additions to the policy's loss."""

from dataclasses import dataclass

from torch import Tensor, nn

from rl_modules.learners.base import ActorCriticSettings, Sample, regression_loss, value_distance
from rl_modules.networks.distances import Distance
from rl_modules.networks.preprocessor import Preprocessor
from rl_modules.networks.trainable import ERRORS, Batch, Metrics
from rl_modules.settings import setting


@dataclass(frozen=True)
class OffPolicySettings(ActorCriticSettings):
    """The settings that `row_weights` and `regularised` read, for a method's own to extend."""

    action_l2: float = setting(1.0, "weight of a penalty on the policy's squared actions", 0, search="0,0.1,0.5,1")
    imitation: float = setting(0.0, "weight of a loss that copies the actions which led to a hindsight goal", 0)
    resting_l2: float = setting(
        0.0, "a further penalty on squared actions where the goal is reached, so that the policy leaves it be", 0
    )


@dataclass(frozen=True)
class DelayedSettings(OffPolicySettings):
    actor_delay: int = setting(1, "critic updates for each update of the policy and the targets", 1, 1000)


def row_weights(sample: Sample, settings: OffPolicySettings, best_reward: float) -> Batch:
    """The weights [rows] that `prepare` must add for the two functions below: `importance`, `imitated`, `action_l2`."""
    weights = {} if sample.importance is None else {"importance": sample.importance}
    if settings.imitation:
        # Rows already at their goal are left out: where the object never moved, they would teach random actions.
        on_the_way = (sample.reward < best_reward) & sample.terminated.logical_not()
        weights["imitated"] = ((sample.rows.goal_offset > 0) & on_the_way).float()
    if settings.resting_l2:
        weights["action_l2"] = settings.action_l2 + settings.resting_l2 * (sample.reward >= best_reward)
    return weights


def critic_outcome(losses: Tensor, errors: Tensor, batch: Batch) -> tuple[Tensor, Metrics]:
    """The critics' loss and metrics, from each one's `losses` and TD `errors` [critics, rows]. It serves --use-per."""
    if "importance" not in batch:
        loss = losses.mean(-1).sum()
        return loss, {"Loss/critic": loss}
    loss = (losses * batch["importance"]).mean(-1).sum()
    return loss, {"Loss/critic": loss, ERRORS: errors.detach().abs().mean(0)}


def regularised(loss: Tensor, action: Tensor, batch: Batch, settings: OffPolicySettings) -> Tensor:
    """The policy's loss with --action-l2, --resting-l2 and --imitation, for its own `action` [rows, action].

    It also holds the pull towards demonstrations, and towards the policy that the run began with.
    """
    if "guide_action" in batch:
        loss = loss + regression_loss(action, batch["guide_action"], batch["guide_weight"])
    if "action_l2" in batch:
        loss = (batch["action_l2"][:, None] * action * action).mean() + loss
    elif settings.action_l2:
        loss = settings.action_l2 * (action * action).mean() + loss
    if settings.imitation:
        loss = loss + settings.imitation * regression_loss(action, batch["action"], batch["imitated"])
    return loss


def ensemble_distance(
    inputs: Preprocessor, gamma: float, counting: tuple[float, float] | None, actor: nn.Module, critics: nn.Module
) -> Distance | None:
    """The `planning_distance` by the most doubtful critic's value of the actor's deterministic action."""
    actions = inputs.sizes.action

    def value(state: Tensor, actor: nn.Module, critics: nn.Module) -> Tensor:
        outputs: Tensor = critics(state, actor(state)[:, :actions].tanh())
        return outputs.mean(-1).amin(0)

    return value_distance(inputs, gamma, counting, value, actor, critics)
