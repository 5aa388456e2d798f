# The depth process: the prior's α against its β, three seeds a cell.
data: digits
search: grid
epochs: 40
space:
  method: depth
  depth.alpha: [1, 2, 4, 8]
  depth.beta: [0.5, 1, 2, 4]
  seed: [0, 1, 2]
  lr: 1e-2
  width: 32
  depth.truncation: 10
