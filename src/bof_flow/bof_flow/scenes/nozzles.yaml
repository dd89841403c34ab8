# Nine upward nozzles, as in the rig, carry a disc from the floor to a goal.
version: 1
domain: {size: [1.0, 1.0], cells: 48, top: open, floor: 0.02}
viscosity: 0.005
gravity: 9.81
steps: 45
step_s: 0.016
blowers:
  - {side: bottom, at: 0.1, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.2, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.3, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.4, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.5, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.6, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.7, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.8, width: 0.06, max_speed: 4.0}
  - {side: bottom, at: 0.9, width: 0.06, max_speed: 4.0}
bodies:
  - {radius: 0.08, position: [0.3, 0.1], density_ratio: 3.0}
loss: {goal: [0.6, 0.5]}
