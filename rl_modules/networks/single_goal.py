"""SMORL's network (Zadaianchuk et al. 2021, arXiv 2011.14381), in the form that ECRL compares with."""

import torch
from torch import Tensor, nn

from rl_modules.networks.entity_network import EntityNetwork, Set, Shape, start_matching
from rl_modules.networks.stacked import Attention, Linear, Use, key_mask, learned_vectors


class SingleGoal(EntityNetwork):
    """Reads one goal entity in each view: the first that is present."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        members, width, views = shape.members, shape.settings.token_size, shape.entities.views
        self.embed_state, self.embed_goal = (Linear(members, shape.entities.features - 1, width) for _ in range(2))
        self.embed_action = shape.action_embedding()
        by_goal, by_summary = (
            [Attention(members, width, shape.settings.attention_heads) for _ in range(views)] for _ in range(2)
        )
        self.by_goal, self.by_summary = nn.ModuleList(by_goal), nn.ModuleList(by_summary)
        self.summary = learned_vectors(members, views, 1, width)
        self.head = shape.head(width * (3 * views + bool(shape.actions)))
        if shape.settings.matching_init:
            self.embed_goal.load_state_dict(self.embed_state.state_dict())
            for attention in by_goal:
                start_matching(attention, shape.settings.matching_init)

    def read(self, seen: Set, wanted: Set, action: Tensor, use: Use) -> Tensor:
        first = wanted.present & (wanted.present.cumsum(1) == 1)
        goals, masks = (wanted.features * first[..., None]).sum(1), key_mask(seen.present).contiguous()
        parts = [self.embed_action(action, use)] if self.embed_action else []
        for view, (by_goal, by_summary) in enumerate(zip(self.by_goal, self.by_summary, strict=True)):
            x, goal = self.embed_state(seen.features[view].flatten(0, 1), use), self.embed_goal(goals[view], use)
            summary = use(self.summary)[:, view].expand_as(goal)
            parts += [by_goal(goal, x, masks[view], use), by_summary(summary, x, masks[view], use), goal]
        return self.head(torch.cat(parts, -1), use)
