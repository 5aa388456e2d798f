# ANS, dropout and no regulariser on equal terms, on a CNN that has the time to overfit.
data: {name: fashion-mnist, limit: 2500}
model: cnn
versus: {trials: 6}
epochs: 24
select: {maximize: accuracy}
space:
  method: [none, dropout, ans]
  lr: {low: 1e-3, high: 1e-2, log: true}
  weight_decay: {low: 1e-2, high: 1, log: true}
  width: 32
  layers: 3
  dropout.rate: {low: 0.05, high: 0.5}
  ans.alpha: {low: 0.01, high: 2, log: true}
  ans.beta: {low: 0.5, high: 2, log: true}
