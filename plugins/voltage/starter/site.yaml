# Voltage control in an island. Try: wakegrid check site.yaml, then wakegrid run site.yaml
task:
  kind: voltage_control
  network: network.yaml   # or a pandapower JSON file, or a name such as mv_oberrhein
  reward: default         # bus voltage against reactive effort; or powernet
plant:
  kind: microgrid
  loads: {spread: 0.2, walk: 0.05, redraw_every: 20}
  # trips: [{line: 3-4, from_s: 1000, until_s: 1100}]
learner:
  kind: scalable_actor_critic   # compare with hold and integrator
period_s: 0.05
steps: 100000
