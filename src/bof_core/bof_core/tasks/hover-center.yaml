# Keep the orange ball high, and on the vertical centre line.
reward:
  - {term: height, ball: orange}
  - {term: region, ball: orange, x: [0.5, 0.5], scale_m: 0.07}
