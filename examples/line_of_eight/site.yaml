plugins: [line.py]
task: {kind: keep_first_on}
plant: {kind: line}
learner: {kind: scalable_actor_critic, critic: tabular, hops: 3, discount: 0.7}
period_s: 1
episode_steps: 12
steps: 200000
