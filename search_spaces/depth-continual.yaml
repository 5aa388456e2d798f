# Depth-process paper: five permuted Fashion-MNIST tasks in sequence, against a fixed depth.
data: {name: fashion-mnist, limit: 25000, tasks: 5, task_kind: permuted}
search: grid
epochs: 15                   # three for each task
keep_weights: 100
select: {maximize: accuracy}
space:
  method: [none, depth]
  anchor: [0, 10, 100]
  seed: [0, 1, 2]
  width: 100
  layers: 2
  batch_size: 128
  lr: 2e-3
  depth.alpha: 4
  depth.truncation: 6
  depth.prediction_draws: 4
