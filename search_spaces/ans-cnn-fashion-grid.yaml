# The ANS paper's α×β grid at a size for a CPU.
data: {name: fashion-mnist, limit: 7500}
model: cnn
search: grid
epochs: 12
keep_weights: 100
select: {maximize: accuracy}
space:
  method: ans
  ans.alpha: [0.5, 1, 2]
  ans.beta: [0.5, 1, 2]
  seed: [0, 1]
  width: 32
  layers: 3
  optimizer: sgd
  lr: 0.05
  schedule: step
