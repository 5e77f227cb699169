"""The Entity Interaction Transformer (Haramati et al. 2024, arXiv 2404.01220)."""

import torch
from torch import Tensor, nn

from rl_modules.accel.fused import Fused
from rl_modules.accel.tokens import NOTHING, FusedTokens, Program, Span
from rl_modules.networks.entity_network import EntityNetwork, Set, Shape, start_matching
from rl_modules.networks.stacked import Attention, Linear, Norm, Perceptron, Use, key_mask, learned_vectors


class Block(nn.Module):
    def __init__(self, shape: Shape, crosses: bool) -> None:
        super().__init__()
        members, settings, width = shape.members, shape.settings, shape.settings.token_size
        self.before_attention, self.before_layers = (Norm(members, width, settings.norm_gains) for _ in range(2))
        self.before_context = Norm(members, width, settings.norm_gains) if crosses else None
        self.attention = Attention(members, width, settings.attention_heads)
        self.layers = Perceptron(members, [width, *[settings.block_size] * (settings.block_layers - 1), width])

    def forward(self, x: Tensor, context: Tensor, mask: Tensor, use: Use) -> Tensor:
        queries = self.before_attention.forward(x, use)
        keys = self.before_context.forward(context, use) if self.before_context else queries
        x = x + self.attention.forward(queries, keys, mask, use)
        return x + self.layers.forward(self.before_layers.forward(x, use), use)

    def write(self, program: Program, x: Span, context: Span, mask: Span) -> Span:
        queries = program.norm(x)
        keys = program.norm(context) if self.before_context else queries
        x = self.attention.write(program, queries, keys, mask, added=x)
        return self.layers.write(program, program.norm(x), added=x)


class EIT(EntityNetwork):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        members, width, entities = shape.members, shape.settings.token_size, shape.entities
        self.embed_state, self.embed_goal = (Linear(members, entities.features - 1, width) for _ in range(2))
        self.views = learned_vectors(members, entities.views, 1, width) if entities.views > 1 else None
        self.embed_action = shape.action_embedding()
        self.interact, self.condition = Block(shape, crosses=False), Block(shape, crosses=True)
        self.interact_again, self.gather = Block(shape, crosses=False), Block(shape, crosses=True)
        self.summary = learned_vectors(members, 1, width)
        self.norm, self.project = Norm(members, width, shape.settings.norm_gains), Linear(members, width, width)
        self.head = shape.head(2 * width if shape.actions else width)
        if shape.settings.matching_init:
            self.embed_goal.load_state_dict(self.embed_state.state_dict())
            start_matching(self.condition.attention, shape.settings.matching_init)

    def read(self, seen: Set, wanted: Set, action: Tensor, use: Use) -> Tensor:
        samples = action.shape[0]  # len() would fix the batch size of an exported policy
        x, mask = self._tokens(self.embed_state, seen, use)
        goals, goal_mask = self._tokens(self.embed_goal, wanted, use)
        if self.embed_action:
            x = torch.cat([self.embed_action(action, use), x], 1)
            mask = torch.cat([mask.new_zeros(1, samples), mask])
        x = self.interact(x, x, mask, use)
        x = self.condition(x, goals, goal_mask, use)
        x = self.interact_again(x, x, mask, use)
        queries = use(self.summary).expand(-1, samples, -1)
        if self.embed_action:
            queries = torch.cat([queries, x[:, :samples]], 1)
        gathered = self.project(self.norm(self.gather(queries, x, mask, use), use), use)
        return self.head(torch.cat(gathered.split(samples, 1), -1) if self.embed_action else gathered, use)

    def _tokens(self, embed: Linear, entities: Set, use: Use) -> tuple[Tensor, Tensor]:
        tokens = embed(entities.features.flatten(0, 2), use)
        if self.views is not None:
            tokens = (tokens.unflatten(1, (self.shape.entities.views, -1)) + use(self.views)).flatten(1, 2)
        return tokens, key_mask(entities.present.flatten(0, 1)).contiguous()

    def as_fused(self) -> Fused | None:
        shape, settings = self.shape, self.shape.settings
        if type(self) is not EIT or settings.norm_gains:
            return None
        widths = shape.layers.widths(shape.entities.features, shape.outputs)
        widths[1:1] = settings.token_size, settings.block_size
        return FusedTokens(widths, list(self.parameters()), shape.members, self._write)

    def _write(self, program: Program, inputs: int) -> Span:
        """What `read` computes, from a state and an action side by side."""
        actions, width = self.shape.actions, self.shape.settings.token_size
        observed = self.observation_width(state := inputs - actions)
        x, mask = self._write_tokens(program, self.embed_state, range(observed), spare=int(bool(actions)))
        goals, goal_mask = self._write_tokens(program, self.embed_goal, range(observed, state), spare=0)
        if self.embed_action:
            self.embed_action.write(program, Span(state, 1, actions, 0), to=x.part(0, 1))
            program.mask(NOTHING, mask.part(0, 1))
        x = self.interact.write(program, x, x, mask)
        x = self.condition.write(program, x, goals, goal_mask)
        x = self.interact_again.write(program, x, x, mask)
        queries = program.new(1 + bool(actions), width)
        program.shifted(NOTHING, self.summary, 0, queries.part(0, 1))
        if self.embed_action:
            program.shifted(x.part(0, 1), None, 0, queries.part(1, 1))
        gathered = program.norm(self.gather.write(program, queries, x, mask))
        gathered = program.linear(gathered, self.project.weight, self.project.bias)
        return self.head.write(program, Span(gathered.start, 1, gathered.tokens * width, 0))

    def _write_tokens(self, program: Program, embed: Linear, columns: range, spare: int) -> tuple[Span, Span]:
        """The tokens and the mask of these columns' entities, after `spare` tokens that are left to be written."""
        features, views = self.shape.entities.features, self.shape.entities.views
        count = len(columns) // features
        rows = Span(columns.start, count, features - 1, features)
        tokens, mask = program.new(spare + count, self.shape.settings.token_size), program.new(spare + count, 1)
        program.mask(Span(columns.start + features - 1, count, 1, features), mask.part(spare, count))
        if self.views is None:
            program.linear(rows, embed.weight, embed.bias, to=tokens.part(spare, count))
            return tokens, mask
        embedded, each = program.linear(rows, embed.weight, embed.bias), count // views
        for view in range(views):
            program.shifted(embedded.part(view * each, each), self.views, view, tokens.part(spare + view * each, each))
        return tokens, mask
