# Eight sideways blowers lift a disc from the floor.
version: 1
domain: {size: [1.0, 1.0], cells: 48, top: open, floor: 0.02}
viscosity: 0.005
gravity: 9.81
steps: 45
step_s: 0.014
blowers:
  - {side: left, at: 0.04, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.15, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.26, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.37, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.48, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.59, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.7, width: 0.06, max_speed: 4.0}
  - {side: left, at: 0.81, width: 0.06, max_speed: 4.0}
bodies:
  - {radius: 0.08, position: [0.2, 0.1], density_ratio: 1.6}
loss: {move: up}
