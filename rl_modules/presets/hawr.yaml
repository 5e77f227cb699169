# No paper has this method, so both presets are the same.
method:
  always:
    layer_norm: true
    init: default
    relative_goal: true
    close_columns: 16
    value_goals: [0.1, 0.45, 0.45]
    policy_goals: [0, 0.7, 0.3]
    policy_offsets: geometric
    batch_size: 256
    n_epochs: 1  # an evaluation by a benchmark's protocol takes as long as the training
    n_batches: 100
    lr_actor: 1.5e-3
    lr_critic: 1.5e-3
    polyak: 0.98
    target_step: update
    policy_polyak: 0.998
    graph_nodes: 2000
scales:
  always:
    hidden_size: units(8, 128, 256)
    n_cycles: units(15, 100, 400)
    gamma: discount(horizon)
    sub_goal_steps: fitting(horizon, 4, 2, 50)
    # A long edge can span a trap, but nodes lie further apart the more columns they have.
    graph_edge_steps: units(1, 12, 25)
    graph_aim_steps: units(1, 24, 32)
  measured(): {smallest_deviation: radii(0.2)}
  data:  # always true. These follow from the values above
    halve_lr_every: times(n_cycles, 35)
    graph_edge_steps: at_most(graph_edge_steps, sub_goal_steps)
    graph_aim_steps: at_most(graph_aim_steps, sub_goal_steps)
task:
  maze: {graph_search: true}
