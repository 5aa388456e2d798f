# ANS paper: plain, dropout, attention only and ANS, for ResNet-50 on CIFAR-10.
data: {name: cifar10, validation: 0.1}
model: resnet50
search: grid
epochs: 120             # fewer epochs scale the schedule with them
select: {maximize: accuracy}
space:
  method: [none, dropout, ans]
  dropout.rate: [0.3, 0.5]
  ans.alpha: [0, 1]     # 0 is attention only
  ans.beta: 1
  optimizer: sgd
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-4
  schedule: step
  batch_size: 64
  augment: true
