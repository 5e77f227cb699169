# The defaults of OUTPACE's own settings are the `reference` values of the point U-maze.
method:
  always: {actor_delay: 2, target_step: update, action_l2: 0, exploration_noise: 0, random_eps: 0, warmup_episodes: 20}
  reference:
    hidden_size: 512
    batch_size: 512
    gamma: 0.99
    lr_actor: 1e-4
    lr_critic: 1e-4
    alpha: 0.3
    lr_alpha: 1e-4
    polyak: 0.99
    update_per_step: 1
    buffer_size: 3000000
    n_epochs: 300
    adam_eps: 1e-2
  fast:
    action_repeat: hold()
    hidden_size: 128
    layer_norm: true
    relative_goal: true
    batch_size: 128
    gamma: 0.97
    alpha: 0.1
    lr_alpha: 1e-3
    polyak: 0.95
    update_per_step: 0.5
    episodes_per_cycle: 4
    n_cycles: 10
    n_epochs: 27
    curriculum_every: 4
    pool_size: 40
    curriculum_goals: 10
    temporal_weight: 0.01
    anchored_potential: true
    step_cost: 1
    potential_lr: 1e-3
    potential_batch_size: 256
    potential_every: 400
    classifier_hidden_size: 64
    classifier_lr: 3e-3
    adaptation_rate: 0.1
    adaptation_rate_lr: 0.01
    classifier_outer_points: 16
    classifier_anywhere: 0.3
    classifier_updates: 24
    classifier_every: 400
    classifier_first_rounds: 8

scales:
  # An arm seldom meets its object by chance, so it explores and learns as the off-policy methods do.
  fast object():
    steer: 0.5
    warmup_episodes: 80
    random_eps: 0.1
    noise_correlation: 0.8
    moved_weight: 21
    moved_balanced: true
    moved_distance: radii(1)
    smallest_deviation: radii(0.2)
    symmetry: true
    close_columns: 6
    clip_range: 15
    shaped_reward: true
    batch_size: 192
    lr_actor: 2e-3
    lr_critic: 2e-3
    gamma: discount(horizon)
    alpha: 0.03
    polyak: 0.9
    policy_polyak: 0.98
    bound_values: true
    action_l2: 0.2
    resting_l2: 2
    imitation: 2
    update_per_step: per_step(7, 20)
    potential_every: 1600
    classifier_every: 1600
    n_cycles: 40
    n_epochs: 20
    uniform_test_rollouts: 10

task:
  env=PointSpiralMaze-v0: {recent_size: 20000}
  env=AntMazeSmall-v0: {recent_size: 50000, warmup_episodes: 14}
  env=FarPush-v0|FarPickAndPlace-v0|SawyerPush-v0|SawyerPickAndPlace-v0: {recent_size: 30000}

  reference env=PointNMaze-v0: {temporal_weight: 0.0036}
  reference env=PointSpiralMaze-v0:
    {temporal_weight: 0.0023, potential_penalty: 50, adam_eps: 1e-8, warmup_episodes: 10, n_cycles: 25}
  reference env=AntMazeSmall-v0: {adam_eps: 1e-8, n_cycles: 17}
  reference env=FarPush-v0|SawyerPush-v0: {temporal_weight: 0.016}
  reference env=FarPickAndPlace-v0|SawyerPickAndPlace-v0: {temporal_weight: 0.00016}

  fast env=PointUMaze-v0: {n_cycles: 5, n_epochs: 14}
  fast env=PointSpiralMaze-v0: {gamma: 0.98, n_epochs: 49, potential_every: 800, classifier_every: 800}
  fast env=AntMazeSmall-v0:
    n_cycles: 30
    n_epochs: 50
    n_test_rollouts: 10
    uniform_test_rollouts: 10
    shaped_reward: true
    action_repeat: 2
    batch_size: 256
    policy_polyak: 0.99
    gamma: 0.98
    polyak: 0.97
    update_per_step: 0.25
    noise_correlation: 0.5
    potential_every: 2400
    classifier_every: 2400
