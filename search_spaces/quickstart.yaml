# All four methods on scikit-learn's digits, searched by the forest and pruned.
data: digits
model: mlp
trials: 60
epochs: 27
pruning: true
space:
  method: [none, dropout, ans, depth]
  lr: {low: 1e-3, high: 3e-2, log: true}
  batch_size: 64
  width: [32, 64, 128]
  layers: 2
  dropout.rate: {low: 0.05, high: 0.5}
  ans.alpha: [0.5, 1, 2]
  ans.beta: [0.5, 1, 2]
  depth.alpha: {low: 1, high: 8, log: true}
  depth.beta: {low: 0.5, high: 4, log: true}
  depth.truncation: [3, 5, 10]
