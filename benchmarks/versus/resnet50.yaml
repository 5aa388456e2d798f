# The ANS paper's ResNet-50 on CIFAR-10, as a comparison. `make gpu-versus` runs it in parts.
data: {name: cifar10, validation: 0.1}
model: resnet50
epochs: 120
select: {maximize: accuracy}
versus: {methods: [none, dropout, ans], trials: 4, repeats: 5, seeds: 2, maps: false}
space:
  optimizer: sgd
  lr: {low: 0.05, high: 0.2, log: true}
  momentum: 0.9
  weight_decay: 1e-4
  schedule: step
  batch_size: 64
  augment: true
  dropout.rate: {low: 0.1, high: 0.5}
  ans.alpha: {low: 0.1, high: 2, log: true}
  ans.beta: 1
