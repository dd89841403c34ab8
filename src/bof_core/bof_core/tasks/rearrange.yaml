# Put the orange ball in the right half, and the purple ball in the left half.
reward:
  - {term: region, ball: orange, x: [0.5, 1], scale_m: 0.05}
  - {term: region, ball: purple, x: [0, 0.5], scale_m: 0.05}
