# Three turbines over Modbus TCP. In one terminal:  wakegrid emulate site.yaml
# In another:  wakegrid check site.yaml, then  wakegrid run site.yaml --write --steps 2000
task: {kind: wake_steering, farm: layout.csv, turbine: nrel_5MW, max_offset_deg: 25}
plant:
  kind: modbus
  clock: lockstep   # for the emulator only; leave this line out for devices or real time
  timeout_s: 1
  devices:          # one per turbine; `turbine` is the built-in register map
    - {name: T01, host: 127.0.0.1, port: 5021, unit: 1, map: turbine}
    - {name: T02, host: 127.0.0.1, port: 5022, unit: 1, map: turbine}
    - {name: T03, host: 127.0.0.1, port: 5023, unit: 1, map: turbine}
emulator:           # what `wakegrid emulate` serves at those addresses; `run` ignores it
  kind: floris
  wind: {speed_ms: 8, direction_deg: 270, turbulence_intensity: 0.06}
  # faults: [{kind: sleeping, devices: [T02], from_s: 6000, until_s: 9000}]
learner: {kind: network_mql}
period_s: 60
