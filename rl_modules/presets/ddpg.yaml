builds_on: {off_policy: always}
never_measured: ["!data env=FetchSlide|HandReach"]  # these were tuned one by one
task:
  fast !data env=FetchSlide|HandReach:
    {steer: 0, close_columns: 0, clip_range: 5, resting_l2: 0, moved_balanced: false, safe_cut: false}
  # The puck arrives some 25 steps after the one blow that decides it, and that blow must be precise.
  fast !data env=FetchSlide:
    episode_steps: 36
    hidden_size: 192
    batch_size: 256
    gamma: 0.98
    n_step: 4
    lr_actor: 4e-4
    lr_critic: 5e-4
    halve_lr_every: 35000
    policy_polyak: 0.995
    # Pressing on the table steadies a short push, and halves the range of a long one. These let the policy ease off.
    action_l2: 0.15
    saturation_l2: 0.03
    imitation: 0.7
    exploration_noise: 0.08
    noise_correlation: 0.7
    random_eps: 0.02
    relabel_percent: 0.4
    blended_percent: 0.5
    warmup_episodes: 140
    episodes_per_cycle: 20
    n_batches: 200
    n_cycles: 50
    n_epochs: 12
  # Its hardest goals lie at the joints' limits, beyond all that hindsight offers.
  fast !data env=HandReach:
    episode_steps: 20
    batch_size: 128
    lr_actor: 1e-3
    lr_critic: 1e-3
    n_step: 1
    moved_weight: 1
    episodes_per_cycle: 16
    warmup_episodes: 200
    n_cycles: 40
    n_epochs: 16
    halve_lr_every: 20000
    symmetry: false  # the shifts that it finds only cost time
    gamma: 0.8
    policy_polyak: 0.99
    action_l2: 0
    saturation_l2: 0.03
    imitation: 1.5
    exploration_noise: 0.1
    noise_correlation: 0.95
    noise_power: 3
    random_eps: 0
    relabel_percent: 0.5
    blended_percent: 1
