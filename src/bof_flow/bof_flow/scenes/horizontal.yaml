# Eight upward blowers move a box to the left.
version: 1
domain: {size: [1.0, 1.0], cells: 48, top: open}
viscosity: 0.005
gravity: 9.81
steps: 45
step_s: 0.014
blowers:
  - {side: bottom, at: 0.0625, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.1875, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.3125, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.4375, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.5625, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.6875, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.8125, width: 0.08, max_speed: 4.0}
  - {side: bottom, at: 0.9375, width: 0.08, max_speed: 4.0}
bodies:
  - {size: [0.18, 0.12], position: [0.75, 0.3], density_ratio: 2.0}
loss: {move: left}
