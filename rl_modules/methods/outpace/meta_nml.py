"""Meta-NML (Li et al. 2021, arXiv 2107.07184): about 0 where states were visited, 1 near goal examples, else 0.5.

A point q is given each label y in turn, and the network takes one SGD step on (q, y) and on labelled points near it.
Far from all data either label fits. No weights are copied for that step: with u_i the weight of point i, a_i a layer's
input and e_i the gradient at its output, the adapted layer maps h to W h + b - eta * sum_i u_i e_i (a_i . h + 1).
Differentiating this gives the full second-order meta-gradient.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import rl_modules as rl
from rl_modules.envs.arena import Arena
from rl_modules.methods.outpace.evidence import Evidence, kernel

SUPPORT, QUERY_WEIGHT, _OUTER_QUERY_WEIGHT = 63, 1 / 32, 1 / 2

Trace = list[tuple[Tensor, Tensor]]  # a_i and e_i [..., points, width] of each layer


@dataclass(frozen=True)
class MetaNMLSettings:
    heading = "The classifier, which rates uncertainty"
    classifier_hidden_size: int = rl.setting(2048, "units in each of the classifier's two hidden layers", 1, 8192)
    classifier_lr: float = rl.setting(1e-3, "learning rate of the classifier's meta-training", 0)
    adaptation_rate: float = rl.setting(
        0.01, "size of the one gradient step that adapts the classifier to a query point", 1e-9
    )
    adaptation_rate_lr: float = rl.setting(
        0.0, "learning rate of the log of --adaptation-rate, which each layer then learns", 0
    )
    classifier_outer_points: int = rl.setting(
        256, "points near each query point on which its adapted classifier is scored", 1, 2048
    )
    classifier_anywhere: float = rl.setting(
        0.0, "share of query points drawn from the whole arena, not from data", 0, 1
    )
    classifier_updates: int = rl.setting(64, "updates of the classifier in each round of training it", 1)
    classifier_first_rounds: int = rl.setting(
        3, "rounds of training the classifier and the potential before the first curriculum", 1
    )
    classifier_every: int = rl.setting(
        3000, "environment steps between rounds of training the classifier, rounded to whole cycles", 1
    )


class MetaNML(rl.Learner):
    recordable = True
    box: Tensor

    def __init__(self, inputs: rl.Preprocessor, arena: Arena, evidence: Evidence, settings: MetaNMLSettings) -> None:
        super().__init__(inputs)
        self.settings, self.evidence, goal = settings, evidence, inputs.sizes.goal
        self._draws = [1, 1, 1, goal, SUPPORT, settings.classifier_outer_points]
        self.noise_width = sum(self._draws)
        self.network = rl.MLP([goal, *[settings.classifier_hidden_size] * 2, 2])
        self.log_rates = nn.ParameterList([torch.full((3,), math.log(settings.adaptation_rate))])
        self.register_buffer("box", evidence.scaled(np.stack([arena.low, arena.high])), persistent=False)

    def learning_rates(self) -> dict[nn.Module, float]:
        return {self.network: self.settings.classifier_lr, self.log_rates: self.settings.adaptation_rate_lr}

    def trace(self, points: Tensor, labels: Tensor) -> Trace:
        """Backpropagates each point's own cross-entropy."""
        first, second, last = self.network.linears
        hidden = first(points).relu()
        top = second(hidden).relu()
        at_last = last(top).softmax(-1) - torch.stack([1 - labels, labels], -1)
        at_second = (at_last @ last.weight) * (top > 0)
        return [(points, (at_second @ second.weight) * (hidden > 0)), (hidden, at_second), (top, at_last)]

    def adapted_logits(self, points: Tensor, steps: Sequence[tuple[Trace, Tensor]]) -> Tensor:
        """[tasks, points, 2], after a step on these traces with these weights [tasks, 1, traced points]."""
        x, rates = points, self.log_rates[0].exp()
        for index, linear in enumerate(self.network.linears):
            h = x.relu() if index else x
            x = linear(h)
            for trace, weights in steps:
                inputs, errors = trace[index]
                x = x - ((h @ inputs.mT + 1) * (rates[index] * weights)) @ errors
        return x

    def adapt(self, query: Tensor, label: Tensor, support: Tensor, labels: Tensor) -> list[tuple[Trace, Tensor]]:
        """`query` is [tasks, 1, goal]. The support is each task's own, or one for all."""
        nearness = kernel(query, support)
        total = QUERY_WEIGHT + nearness.sum(-1, keepdim=True)
        return [(self.trace(query, label), QUERY_WEIGHT / total), (self.trace(support, labels), nearness / total)]

    @torch.no_grad()
    def forward(self, raw: np.ndarray) -> np.ndarray:
        evidence = self.evidence
        query = evidence.scaled(raw).repeat(2, 1)[:, None]
        label = (torch.arange(len(query), device=query.device) >= len(raw)).long()[:, None]
        steps = self.adapt(query, label, evidence.points[:SUPPORT], evidence.labels[:SUPPORT])
        own_label = self.adapted_logits(query, steps).log_softmax(-1).gather(-1, label[..., None])
        as_visited, as_goal = own_label.flatten().chunk(2)
        return (as_goal - as_visited).sigmoid().cpu().numpy()

    def prepare(self, sample: rl.Sample) -> rl.Batch:
        points, labels = self.evidence.points, self.evidence.labels
        label_draw, place_coin, point_draw, box_draw, support_draw, outer_draw = sample.noise.split(self._draws, 1)

        def any_point(draw: Tensor) -> Tensor:
            return (draw * len(points)).long().clamp(max=len(points) - 1)

        anywhere = place_coin < self.settings.classifier_anywhere
        query = torch.where(anywhere, self.box[0].lerp(self.box[1], box_draw), points[any_point(point_draw[:, 0])])
        # Drawing by the kernel, in place of weighting by it, leaves the loss's mean as it was at a part of the cost.
        edges = kernel(query, points).cumsum(1)
        outer = torch.searchsorted(edges, outer_draw * edges[:, -1:]).clamp(max=len(points) - 1)
        label, support = (label_draw < 0.5).long(), any_point(support_draw)
        own_weight = _OUTER_QUERY_WEIGHT / (_OUTER_QUERY_WEIGHT + edges[:, -1:])
        return {
            "support": points[support],
            "support_labels": labels[support],
            "points": torch.cat([query[:, None], points[outer]], 1),  # the query comes first
            "labels": torch.cat([label, labels[outer]], 1),
            "weights": torch.cat([own_weight, ((1 - own_weight) / outer.shape[1]).expand_as(outer)], 1),
        }

    def loss(self, batch: rl.Batch) -> tuple[Tensor, rl.Metrics]:
        points, labels = batch["points"], batch["labels"]
        steps = self.adapt(points[:, :1], labels[:, :1], batch["support"], batch["support_labels"])
        logits = self.adapted_logits(points, steps)
        loss = (functional.cross_entropy(logits.mT, labels, reduction="none") * batch["weights"]).sum(1).mean()
        accuracy = ((logits.argmax(-1) == labels) * batch["weights"]).sum(1).mean()
        return loss, {"Loss/classifier": loss, "Train/classifier_accuracy": accuracy}
