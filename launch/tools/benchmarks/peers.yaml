sb3:
  algorithm: stable_baselines3.DDPG
  arguments:
    batch_size: 256
    buffer_size: 300000
    gamma: 0.95
    gradient_steps: 50
    learning_rate: 0.001
    learning_starts: 5000
    policy_kwargs:
      net_arch:
      - 128
      - 128
      - 128
    tau: 0.01
    train_freq: 25
  copies: 8
  noise:
    sigma: 0.3
    theta: 0.3
  normalize: &id001
    clip_obs: 5
    epsilon: 0.0001
sbx:
  algorithm: sbx.SAC
  arguments:
    batch_size: 256
    buffer_size: 500000
    ent_coef: 0.01
    gamma: 0.95
    gradient_steps: 50
    learning_rate: 0.001
    learning_starts: 5000
    policy_delay: 2
    policy_kwargs:
      layer_norm: true
      net_arch:
      - 128
      - 128
      - 128
    tau: 0.05
    train_freq: 25
  copies: 8
  normalize: *id001
