# The depth process's CNN beside a plain one, on part of Fashion-MNIST, in under ten minutes on two cores.
data: {name: fashion-mnist, limit: 7500}
model: cnn
search: grid
epochs: 20
select: {maximize: accuracy}
space:
  method: [none, depth]
  seed: [0, 1]
  batch_size: 32
  width: 32
  layers: 3
  depth.truncation: 5
  depth.draws: 1
  depth.prediction_draws: 4
