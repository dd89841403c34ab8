# Hold the orange ball at a goal, which is drawn anew for each episode.
goal: {x: [0.05, 0.95], y: [0.05, 0.95]}
reward:
  - {term: goal, ball: orange, scale_m: 0.1}
