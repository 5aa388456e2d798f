# 512 MLPs of one shape on one GPU.
data: cifar10
search: grid
epochs: 10
gpus_per_worker: 1
space:
  method: ans
  ans.alpha: {low: 0.25, high: 4, step: 0.25}
  ans.beta: {low: 0.5, high: 4, step: 0.5}
  lr: [2e-4, 5e-4, 1e-3, 2e-3]
  layers: 2
  width: 256
  batch_size: 64
