# 128 cells of one shape: 16 α × 8 β on digits.
data: digits
search: grid
epochs: 60
gpus_per_worker: 0
space:
  method: ans
  ans.alpha: {low: 0.25, high: 4, step: 0.25}
  ans.beta: {low: 0.5, high: 4, step: 0.5}
  layers: 3
  width: 32
  batch_size: 32
