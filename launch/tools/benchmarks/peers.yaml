# The peers of `launch.bench --peer-time`, each with the settings that solved FetchPush soonest on one core in our
# search, which is in docs/results/peer_candidates.yaml. All have Stable-Baselines3's HER replay.
#
# algorithm  The class, after its package.
# copies     Of the task. They are stepped in turn, so `train_freq` counts this many steps at a time.
# normalize  Arguments of VecNormalize.
# noise      If given, Ornstein-Uhlenbeck noise on the actions.
# arguments  Of the class.
sb3:
  algorithm: stable_baselines3.SAC
  copies: 16
  # A floor on the variance. Without it, a column that real goals never vary gives hindsight goals away.
  normalize: &floor {epsilon: 0.0001, clip_obs: 5}
  arguments:
    learning_starts: 5000
    buffer_size: 300000
    train_freq: 25
    gradient_steps: 50
    batch_size: 512
    gamma: 0.95
    tau: 0.05
    learning_rate: 0.003
    ent_coef: 0.08
    replay_buffer_kwargs: {n_sampled_goal: 16}
    policy_kwargs: {net_arch: [64, 64, 64]}
sbx:
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments:
    learning_starts: 5000
    buffer_size: 500000
    train_freq: 25
    gradient_steps: 120
    policy_delay: 4
    batch_size: 256
    gamma: 0.95
    tau: 0.2
    learning_rate: 0.003
    ent_coef: 0.08
    policy_kwargs: {net_arch: [128, 128, 128], layer_norm: true}
