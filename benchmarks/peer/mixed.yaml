# 60 unpruned trials of all four methods, on MLPs of mixed shapes.
data: {name: fashion-mnist, limit: 12000}
search: random
trials: 60
epochs: 3
pruning: false
gpus_per_worker: 0
space:
  method: [none, dropout, ans, depth]
  lr: {low: 3e-4, high: 1e-2, log: true}
  batch_size: 64
  width: [32, 64, 128]
  layers: 3
  dropout.rate: {low: 0.1, high: 0.6}
  ans.alpha: [0.5, 1, 2]
  ans.beta: [0.5, 1, 2]
  depth.alpha: {low: 0.5, high: 8, log: true}
  depth.beta: {low: 0.5, high: 8, log: true}
  depth.truncation: [5, 10, 25]
