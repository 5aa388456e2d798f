# ANS paper: the α×β grid, for VGG-16 on CIFAR-10.
data: {name: cifar10, validation: 0.1}
model: vgg16
search: grid
epochs: 120             # fewer epochs scale the schedule with them
select: {maximize: accuracy}
space:
  method: ans
  ans.alpha: [0.5, 1, 2]
  ans.beta: [0.5, 1, 2]
  optimizer: sgd
  lr: 0.01
  momentum: 0.9
  weight_decay: 1e-4
  schedule: step
  batch_size: 64
  augment: true
