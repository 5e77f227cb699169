"""Finds the symmetries of a task in its own episodes, and checks those that it declares.

Columns that move together are grouped, and those that stay near a pushed object are taken for positions (columns.py).
Each axis of the goal then proposes a mirror, a swap and a shift (proposals.py). A proposal must pass every test:

    The reward is the same for mapped pairs of goals, which catches one that weighs axes differently.
    Mapped goals lie near those that were reached, which catches walls in other places.
    Mapped states lie in the range that was seen, which catches a mirror image below the table.
    Rare events stay where they are, which catches thin walls, obstacles and pits.
    A forward model predicts mapped steps, which catches a drift, a slope or a weaker reverse gear.

One rank looks, with randomness from the run's seed, so neither the rank count nor a resume changes what is found.
"""
