# The ANS paper's five rows at a size for a CPU: the small CNN on part of Fashion-MNIST.
data: {name: fashion-mnist, limit: 7500}
model: cnn
search: grid
epochs: 12
keep_weights: 100
select: {maximize: accuracy}
space:
  method: [none, dropout, ans]
  dropout.rate: [0.3, 0.5]
  ans.alpha: [0, 1]     # 0 is attention only
  ans.beta: 1
  seed: [0, 1, 2]
  width: 32
  layers: 3
  optimizer: sgd
  lr: 0.05
  schedule: step
