# The adapter finds each device's points by walking its SunSpec models, so the addresses here are
# only the emulator's: models 1, 701 and 704 from 40000. For another reversion time, or a pause
# between requests, copy this file and change that key. The point names are SunSpec's.
discover: sunspec
signals:
  active_power_w: {address: 40080, type: int16, scale_factor: 40186}                # W
  reactive_power_var: {address: 40082, type: int16, scale_factor: 40189}            # Var
  voltage_pu: {address: 40085, type: uint16, scale_factor: 40184, per_unit: true}   # LLV
commands:
  reactive_power_cmd_var: {address: 40263, type: int32, scale_factor: 40282}        # VarSet
enable:
  - {address: 40265, value: 0, type: uint32, setting: true}     # VarSetRvrt: revert to zero
  - {address: 40269, value: 0, setting: true}                   # VarSetEnaRvrt: and disable
  - {address: 40270, value: 180, type: uint32, setting: true}   # VarSetRvrtTms
  - {address: 40260, value: 1}                                  # VarSetEna
  - {address: 40261, value: 4}                                  # VarSetMod: in var
revert_after_s: 180
presets:
  - {address: 40000, values: [0x5375, 0x6E53, 1, 66, 0x5761, 0x6B65, 0x6772, 0x6964], zeros: 62}
  - {address: 40070, values: [701, 153, 2, 1, 3, 1], fill: 117}
  - {address: 40080, values: [0x8000, 0x8000, 0x8000, 0x8000, 0x8000]}
  - {address: 40183, values: [0x8000, 0, 0x8000, 0, 0x8000, 0x8000, 0, 0x8000, 0x8000], zeros: 33}
  - {address: 40225, values: [704, 65], fill: 66}
  - {address: 40278, values: [0x8000, 0x8000, 0x8000, 0x8000, 0, 0x8000]}
  - {address: 40293, values: [0]}
