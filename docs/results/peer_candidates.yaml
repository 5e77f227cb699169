# The settings that were tried for the peers of launch.bench, in the format of its peers.yaml.
# `seconds` is the most that a trial may take. The experiments `peer-search/*` in results.csv hold the outcomes.
sbx-sac:
  seconds: 400
  algorithm: sbx.SAC
  copies: 8
  arguments: &sac
    learning_starts: 5000
    buffer_size: 500000
    train_freq: 25
    gradient_steps: 50
    batch_size: 256
    gamma: 0.95
    tau: 0.05
    learning_rate: 0.001
    ent_coef: 0.01
    policy_delay: 2
    policy_kwargs: {net_arch: [128, 128, 128], layer_norm: true}
sb3-ddpg:
  seconds: 300
  algorithm: stable_baselines3.DDPG
  copies: 8
  noise: {sigma: 0.3, theta: 0.3}
  arguments: &ddpg
    learning_starts: 5000
    buffer_size: 300000
    train_freq: 25
    gradient_steps: 50
    batch_size: 256
    gamma: 0.95
    tau: 0.01
    learning_rate: 0.001
    policy_kwargs: {net_arch: [128, 128, 128]}
sbx-sac-floor:
  seconds: 400
  algorithm: sbx.SAC
  copies: 8
  normalize: &floor {epsilon: 0.0001, clip_obs: 5}
  arguments: *sac
sbx-tqc-floor:
  seconds: 400
  algorithm: sbx.TQC
  copies: 8
  normalize: *floor
  arguments: {<<: *sac, batch_size: 512, tau: 0.02, ent_coef: 0.003}
sbx-sac-auto-entropy:
  seconds: 400
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: {<<: *sac, gradient_steps: 100, tau: 0.01, ent_coef: auto_0.1}
sb3-ddpg-floor:
  seconds: 400
  algorithm: stable_baselines3.DDPG
  copies: 8
  normalize: *floor
  noise: {sigma: 0.3, theta: 0.3}
  arguments: *ddpg
sbx-sac-noise:
  seconds: 700
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  noise: {sigma: 0.2, theta: 0.2}
  arguments: {<<: *sac, tau: 0.02, ent_coef: 0.003}
sbx-sac-small:
  seconds: 700
  algorithm: sbx.SAC
  copies: 16
  normalize: *floor
  arguments:
    <<: *sac
    batch_size: 512
    learning_rate: 0.003
    ent_coef: 0.03
    policy_kwargs: {net_arch: [64, 64, 64], layer_norm: true}
sbx-sac-quick:
  seconds: 800
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: &quick {<<: *sac, learning_rate: 0.003, ent_coef: 0.03, tau: 0.1}
sb3-sac-small:
  seconds: 800
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: &small
    <<: *ddpg
    batch_size: 512
    learning_rate: 0.003
    tau: 0.05
    ent_coef: 0.03
    policy_kwargs: {net_arch: [64, 64, 64]}
sbx-sac-more-entropy:
  seconds: 600
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: {<<: *quick, ent_coef: 0.08}
sbx-sac-more-updates:
  seconds: 600
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: {<<: *quick, gradient_steps: 100, policy_delay: 4, tau: 0.2}
sbx-sac-without-norm:
  seconds: 400
  algorithm: sbx.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *small, ent_coef: 0.06}
sb3-sac-more-entropy:
  seconds: 350
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: &sb3 {<<: *small, ent_coef: 0.08}
sbx-sac-more-of-both:
  seconds: 300
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: &sbx {<<: *quick, gradient_steps: 120, policy_delay: 4, tau: 0.2, ent_coef: 0.08}
sb3-sac-large-batch:
  seconds: 350
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *small, batch_size: 1024, learning_rate: 0.005, tau: 0.1, ent_coef: 0.05}
sb3-sac-sde:
  seconds: 240
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *sb3, use_sde: true, sde_sample_freq: 8, policy_kwargs: {net_arch: [64, 64, 64], log_std_init: -2}}
sb3-sac-short-horizon:
  seconds: 240
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *sb3, gamma: 0.9}
sb3-sac-more-goals:
  seconds: 300
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: &goals {<<: *sb3, replay_buffer_kwargs: {n_sampled_goal: 16}}
sb3-sac-more-updates:
  seconds: 240
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *sb3, gradient_steps: 100, batch_size: 384, tau: 0.1}
sbx-sac-long-horizon:
  seconds: 240
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: {<<: *sbx, gamma: 0.98}
sbx-sac-more-goals:
  seconds: 240
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  arguments: {<<: *sbx, replay_buffer_kwargs: {n_sampled_goal: 16}}
sb3-sac-long-warm-up:
  seconds: 180
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *goals, learning_starts: 30000}
sbx-sac-small-with-norm:
  seconds: 180
  algorithm: sbx.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *goals, policy_delay: 2, policy_kwargs: {net_arch: [64, 64, 64], layer_norm: true}}
sb3-sac-noise:
  seconds: 180
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  noise: {sigma: 0.25, theta: 0.15}
  arguments: *goals
sb3-sac-all-goals:
  seconds: 180
  algorithm: stable_baselines3.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *sb3, replay_buffer_kwargs: {n_sampled_goal: 100}}
sbx-sac-more-noise:
  seconds: 210
  algorithm: sbx.SAC
  copies: 8
  normalize: *floor
  noise: {sigma: 0.25, theta: 0.15}
  arguments: *sbx
sbx-sac-large-batch:
  seconds: 210
  algorithm: sbx.SAC
  copies: 16
  normalize: *floor
  arguments: {<<: *sbx, batch_size: 512, gradient_steps: 100, learning_starts: 20000}
