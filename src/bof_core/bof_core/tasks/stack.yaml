# Hold the orange ball 15 cm above the purple ball, and in line with it.
reward:
  - {term: offset, ball: orange, other: purple, axis: y, distance_m: 0.15, scale_m: 0.07}
  - {term: offset, ball: orange, other: purple, axis: x, scale_m: 0.07}
