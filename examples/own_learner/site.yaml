plugins: [own_learner.py]
task: {kind: wake_steering, farm: layout.csv, turbine: nrel_5MW}
plant:
  kind: floris
  wind: {speed_ms: 8, direction_deg: 270, turbulence_intensity: 0.06}
learner: {kind: own_q, explore: 0.1}
period_s: 60
