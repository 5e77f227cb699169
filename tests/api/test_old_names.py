"""Programs that were written against earlier releases."""

import importlib
from dataclasses import replace

from commands import TOY
from her_modules.old_names import MODULES


def test_every_earlier_module_imports():
    assert all(dir(importlib.import_module(name)) for name in MODULES)


def test_a_plan_is_built_and_run_by_the_earlier_names(alone):
    from launch.recipes.replay_agent import ReplayAgent
    from launch.recipes.workshop import Workshop
    from launch.train_flags import resolve
    from rl_modules.learners.ddpg import DDPG, DDPGSettings
    from rl_modules.loop import Loop
    from rl_modules.plan import Source

    from her_modules.sampler import Pool
    from launch.recipes import RECIPES, ddpg, offline

    assert RECIPES["ddpg"] is ddpg.RECIPE
    assert RECIPES["gcbc"] is offline.RECIPES["gcbc"]
    shop = Workshop(resolve(["--env", TOY, "--n-epochs", "1", "--n-cycles", "2", "--n-batches", "2"]), alone)
    assert isinstance(shop.replay()[1], Pool)
    agent = ReplayAgent(shop=shop, make_agent=lambda reward: DDPG(shop.inputs, shop.networks, DDPGSettings(), (-1, 0)))
    plan, cycles = agent.plan(), []
    assert agent.shop is shop
    assert isinstance(plan.stages[0].source, Source)
    plan = replace(plan, stages=[replace(stage, after_cycle=cycles.append) for stage in plan.stages])
    assert "Test/success_rate" in list(Loop(plan, alone, 1).run())[-1]
    assert cycles == [1, 2, 3]
