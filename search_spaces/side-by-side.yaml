# All four methods on equal terms, on an MLP. Run it with `ans-tune versus side-by-side`.
data: {name: fashion-mnist, limit: 7500}
versus: {trials: 8}
epochs: 15
space:
  method: [none, dropout, ans, depth]
  lr: {low: 5e-4, high: 1e-2, log: true}
  weight_decay: {low: 1e-3, high: 1, log: true}
  batch_size: 128
  width: 128
  dropout.rate: {low: 0.05, high: 0.5}
  ans.alpha: {low: 0.01, high: 4, log: true}
  depth.alpha: {low: 1, high: 16, log: true}
  depth.truncation: 4
  depth.prediction_draws: 8
