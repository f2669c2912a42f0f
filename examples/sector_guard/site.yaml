plugins: [sector_guard.py]
task: {kind: wake_steering, farm: layout.csv, turbine: nrel_5MW}
plant:
  kind: floris
  wind: {speed_ms: 8, direction_deg: 270, turbulence_intensity: 0.06}
learner: {kind: network_mql}
guards:
  - kind: sector
    rules:
      - {from_deg: 250, to_deg: 290, from_hour: 22, to_hour: 6, max_offset_deg: 5}
      - {from_deg: 340, to_deg: 20, max_offset_deg: 0, turbines: [T03]}
period_s: 60
