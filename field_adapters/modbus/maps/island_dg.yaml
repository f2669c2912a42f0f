# Wakegrid's own map for a droop-controlled DG in an island: SunSpec has no voltage set-point.
signals:
  voltage_pu: {table: input, address: 0, type: float32}
  active_power_w: {table: input, address: 2, type: float32}
  reactive_power_var: {table: input, address: 4, type: float32}
  source_voltage_pu: {table: input, address: 6, type: float32}
  frequency_hz: {table: input, address: 8, type: float32}
commands:
  voltage_cmd_pu: {address: 100, type: uint16, scale: 0.00002, min: 0.8, max: 1.2}
heartbeat: {address: 101}
