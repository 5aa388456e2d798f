# The networks of depth-truncation with their depth fixed: every unit of all K layers is on.
data: digits
search: grid
epochs: 20
keep_weights: 100
space:
  method: depth
  depth.truncation: [5, 10, 25, 50]
  seed: [0, 1, 2, 3, 4]
  width: 32
  lr: 0.01
  depth.alpha: 10000
  depth.beta: 0.02
  depth.structure_lr: 0
  depth.draws: 1
  depth.prediction_draws: 1
