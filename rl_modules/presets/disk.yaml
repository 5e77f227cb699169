method:
  always:
    hidden_layers: 2
    alpha: 0.1
    action_l2: 0
    exploration_noise: 0
    random_eps: 0
    target_step: update
    achieved_input: false
    relabel_percent: 0
  reference:
    hidden_size: 1024
    batch_size: 1024
    gamma: 0.99
    lr_actor: 1e-4
    lr_critic: 1e-4
    lr_alpha: 1e-4
    polyak: 0.9975
    update_per_step: 1
    warmup_episodes: 50
    recollect_episodes: 100
    n_epochs: 10
    steps_per_skill: [250000]
    buffer_size: 2500000
    n_test_rollouts: 3
  fast:
    hidden_size: 128
    layer_norm: true
    gamma: 0.97
    lr_alpha: 1e-3
    polyak: 0.98
    actor_delay: 2
    update_per_step: 0.5
    episodes_per_cycle: 4
    warmup_episodes: 20
    n_epochs: 4
    steps_per_skill: [30000]
    n_test_rollouts: 5
    consistency: dividing

task:
  env=GatedPoint-v0:
    n_epochs: 5
    skills_per_world: 3
    steps_per_skill: [6000]
    warmup_episodes: 20
    test_steps: 25
    n_test_rollouts: 10
    hidden_size: 64
    batch_size: 256
    gamma: 0.9
    lr_actor: 1e-3
    lr_critic: 1e-3
    lr_alpha: 1e-3
  env=Ant-v5|AntBlocks-v0|AntBrokenLeg-v0|Humanoid-v5: {first_penalty: 60}
  env=AntBlocks-v0: {n_epochs: 10}
  env=AntBrokenLeg-v0: {n_epochs: 8}
  env=Hopper-v5: {first_bonus: 10}
  env=Humanoid-v5: {n_epochs: 6, warmup_episodes: 10, test_steps: 1500}

  reference env=Ant-v5: {steps_per_skill: [500000, 500000, 1000000], buffer_size: 2000000}
  reference env=AntBlocks-v0:
    steps_per_skill: [250000, 250000, 1000000, 1000000, 500000, 500000, 500000, 500000, 250000]
    buffer_size: 5000000
  reference env=HalfCheetah-v5: {n_epochs: 20, steps_per_skill: [125000]}
  reference env=Hopper-v5: {n_epochs: 50, steps_per_skill: [50000]}
  reference env=Humanoid-v5: {steps_per_skill: [5000000], buffer_size: 10000000}
  reference env=Swimmer-v5: {first_penalty: 1000, buffer_size: 500000, warmup_episodes: 25}

  fast env=Ant-v5|AntBlocks-v0|AntBrokenLeg-v0|HalfCheetah-v5|Hopper-v5|Humanoid-v5:
    steps_per_skill: [4000, 80000]  # the first skill is soon done: standing still is as steady as any motion
    update_per_step: 0.25
    batch_size: 128
    gamma: 0.98
    alpha: 0.03
    action_l2: 0.1
    consistency_weight: 0.5
  fast env=HalfCheetah-v5|Hopper-v5: {n_epochs: 6}
  # Its step is a sixth as long as the cheetah's, so 100 of them would leave only the time to fall over.
  # With less weight on consistency, or with the earlier skills' replay, its skills more often all go backwards.
  fast env=Hopper-v5:
    action_repeat: 4
    update_per_step: 0.125
    episodes_per_cycle: 1
    warmup_episodes: 5
    consistency_weight: 2
    kept_replay: 0
  fast env=Humanoid-v5: {steps_per_skill: [10000, 200000], episodes_per_cycle: 2, warmup_episodes: 4, buffer_size: 400000}
  # Pushing at the shut gate costs nothing, so old skills would pass through it by chance when it opens.
  fast env=GatedPoint-v0: {action_l2: 0.05, consistency: subtracted}
  fast env=Swimmer-v5:
    action_repeat: 4
    update_per_step: 0.125
    batch_size: 128
    first_penalty: 250
    consistency: subtracted
    steps_per_skill: [20000, 150000]

# The arguments with which the paper builds each task, and ours. Those of --env-kwargs are added to them.
arguments:
  env=Ant-v5: {max_episode_steps: 100, include_cfrc_ext_in_observation: false}
  env=HalfCheetah-v5: {max_episode_steps: 100}
  env=Hopper-v5: {max_episode_steps: 100, terminate_when_unhealthy: false}
  env=Humanoid-v5: {terminate_when_unhealthy: false}
  env=Swimmer-v5: {max_episode_steps: 200}
  fast env=Hopper-v5: {max_episode_steps: 400}
  # With its full torque the ant jumps for the diversity reward, and is on its back within 60 steps.
  fast env=Ant-v5|AntBlocks-v0|AntBrokenLeg-v0: {action_bounds: [-0.3, 0.3]}
