# ANS: the penalty's strength α against its exponent β, three seeds a cell.
data: digits
search: grid
epochs: 40
space:
  method: ans
  ans.alpha: [0, 0.5, 1, 2, 4]   # 0 keeps the gates and drops the penalty
  ans.beta: [0.5, 1, 2, 4]
  seed: [0, 1, 2]
  lr: 1e-2
  width: 64
  layers: 2
