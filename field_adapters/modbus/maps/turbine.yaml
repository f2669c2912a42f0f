# Wakegrid's own turbine map: no utility-scale turbine has a public one. Addresses are wire
# addresses. The comments give the nearest IEC 61400-25 name.
word_order: high_first
signals:
  power_w: {table: input, address: 0, type: int32}                         # WTUR.W
  yaw_offset_deg: {table: input, address: 2, type: int16, scale: 0.01}     # WYAW.YwAng
  wind_speed_ms: {table: input, address: 3, type: uint16, scale: 0.01}     # WNAC.WdSpd
  wind_direction_deg: {table: input, address: 4, type: float32}            # WNAC.WdDir
  status: {table: input, address: 6, type: uint16}                         # WTUR.TurSt; 1 is producing
  power_limit_w: {table: input, address: 7, type: int32}                   # 0x80000000: no limit
  heading_deg: {table: input, address: 9, type: uint16, scale: 0.01}       # WNAC.Dir
commands:
  yaw_offset_cmd_deg: {address: 100, type: int16, scale: 0.01, min: -30, max: 30}
heartbeat: {address: 101}
