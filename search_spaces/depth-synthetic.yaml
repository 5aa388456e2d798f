# Depth-process paper: the synthetic function. Set `limit` for other data sizes, up to 2,000.
data: {name: synthetic, limit: 500}
search: grid
epochs: 30
space:
  method: depth
  seed: [0, 1, 2]
  width: 50
  batch_size: 500
  passes: 50
  lr: 0.01
  weight_decay: 1e-6
  depth.alpha: 1.1
  depth.beta: 2
  depth.head_start: 30       # short runs that start at the prior stay shallow
  depth.truncation: 10
  depth.temperature: 0.1
