# 64 small CNNs on one GPU. They have one shape, so a sample of them stands for all.
data: cifar10
model: cnn
search: grid
epochs: 10
gpus_per_worker: 1
space:
  method: ans
  ans.alpha: [0.5, 1, 2, 4]
  ans.beta: [0.5, 1, 2, 4]
  lr: [5e-4, 1e-3, 2e-3, 4e-3]
  layers: 3
  width: 64
  batch_size: 64
