# Depth-process paper: the CNN on MNIST, with the settings of the authors' code.
data: mnist
model: cnn
search: grid
epochs: 50
space:
  method: depth
  width: 64
  batch_size: 64
  lr: 3e-3
  weight_decay: 1e-6
  schedule: constant
  depth.alpha: 1.1
  depth.beta: 10
  depth.head_start: 0
  depth.truncation: 10
  depth.temperature: 0.5
  depth.draws: 5
  depth.prediction_draws: 5
  depth.structure_lr: 3e-3
