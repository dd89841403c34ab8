# Keep the orange ball high. The other two are distractors.
reward:
  - {term: height, ball: orange}
