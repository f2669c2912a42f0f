# Wake steering on nine turbines. Try: wakegrid check site.yaml, then wakegrid run site.yaml
# Paths are relative to this file.
task:
  kind: wake_steering
  farm: layout.csv        # or your own FLORIS v4 input file, without `turbine`
  turbine: nrel_5MW       # a name in FLORIS's library, or a turbine file
  max_offset_deg: 25      # no command ever goes beyond this
plant:
  kind: floris
  wind: {speed_ms: 8, direction_deg: 270, turbulence_intensity: 0.06}
  # wind: {markov: {directions_deg: [266, 270, 274], speeds_ms: [8], stay: 0.99}}
  # wind: {series: wind.csv}  # time_s, wind_speed_ms, wind_direction_deg
learner:
  kind: network_mql       # for a steady wind; in real wind, leave the learner out
period_s: 60              # the control cadence; a simulator does not wait for it
