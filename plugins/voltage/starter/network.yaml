# An island of twelve DGs: a ring with two spurs. Loads are series impedances.
nominal_voltage_v: 480
nominal_frequency_hz: 60
generators:
- {bus: 1, mp_rad_s_per_w: 1.0e-04, nq_v_per_var: 0.0012, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 2, mp_rad_s_per_w: 1.2e-04, nq_v_per_var: 0.0014, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 3, mp_rad_s_per_w: 1.0e-04, nq_v_per_var: 0.0012, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 4, mp_rad_s_per_w: 1.2e-04, nq_v_per_var: 0.0014, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 5, mp_rad_s_per_w: 1.0e-04, nq_v_per_var: 0.0012, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 6, mp_rad_s_per_w: 1.2e-04, nq_v_per_var: 0.0014, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 7, mp_rad_s_per_w: 1.0e-04, nq_v_per_var: 0.0012, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 8, mp_rad_s_per_w: 1.2e-04, nq_v_per_var: 0.0014, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 9, mp_rad_s_per_w: 1.0e-04, nq_v_per_var: 0.0012, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 10, mp_rad_s_per_w: 1.2e-04, nq_v_per_var: 0.0014, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 11, mp_rad_s_per_w: 1.0e-04, nq_v_per_var: 0.0012, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
- {bus: 12, mp_rad_s_per_w: 1.2e-04, nq_v_per_var: 0.0014, r_ohm: 0.03, x_ohm: 0.13, rating_va: 100000}
lines:
- {from_bus: 1, to_bus: 2, r_ohm: 0.35, x_ohm: 0.5}
- {from_bus: 2, to_bus: 3, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 3, to_bus: 4, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 4, to_bus: 5, r_ohm: 0.35, x_ohm: 0.5}
- {from_bus: 5, to_bus: 6, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 6, to_bus: 7, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 7, to_bus: 8, r_ohm: 0.35, x_ohm: 0.5}
- {from_bus: 8, to_bus: 1, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 3, to_bus: 9, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 9, to_bus: 10, r_ohm: 0.35, x_ohm: 0.5}
- {from_bus: 7, to_bus: 11, r_ohm: 0.25, x_ohm: 0.15}
- {from_bus: 11, to_bus: 12, r_ohm: 0.25, x_ohm: 0.15}
loads:
- {bus: 1, r_ohm: 2.2, x_ohm: 1.0}
- {bus: 3, r_ohm: 2.4, x_ohm: 0.7}
- {bus: 4, r_ohm: 3.0, x_ohm: 1.2}
- {bus: 6, r_ohm: 2.0, x_ohm: 0.8}
- {bus: 8, r_ohm: 3.2, x_ohm: 0.9}
- {bus: 10, r_ohm: 2.5, x_ohm: 1.1}
- {bus: 12, r_ohm: 2.3, x_ohm: 0.7}
