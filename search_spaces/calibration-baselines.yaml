# Label smoothing, mixup and focal loss on equal terms with the four methods, before and after calibration.
data: {name: fashion-mnist, limit: 7500}
task: classification
versus: {trials: 8}
epochs: 15
space:
  method: [none, dropout, ans, depth, label_smoothing, mixup, focal]
  lr: {low: 5e-4, high: 1e-2, log: true}
  weight_decay: {low: 1e-3, high: 1, log: true}
  batch_size: 128
  width: 128
  label_smoothing: {low: 0.01, high: 0.2, log: true}
  mixup: {low: 0.05, high: 1, log: true}
  focal: {low: 0.5, high: 5, log: true}
  dropout.rate: {low: 0.05, high: 0.5}
  ans.alpha: {low: 0.01, high: 4, log: true}
  depth.alpha: {low: 1, high: 16, log: true}
  depth.truncation: 4
  depth.prediction_draws: 8
