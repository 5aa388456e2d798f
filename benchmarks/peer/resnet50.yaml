# The ANS paper's nine-cell α × β grid on ResNet-50, for 5 epochs on one GPU.
data: cifar10
model: resnet50
search: grid
epochs: 5
gpus_per_worker: 1
space:
  method: ans
  ans.alpha: [0.5, 1, 2]
  ans.beta: [0.5, 1, 2]
  lr: 1e-3
  batch_size: 64
