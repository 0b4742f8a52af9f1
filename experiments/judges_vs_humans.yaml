description: Could a judge stand in for a rater, with a small head start and with a large one?
notebook: judges_vs_humans
grid:
  epsilon: [0.1, 0.2]
