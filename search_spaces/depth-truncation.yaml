# Depth-process paper: the truncation K should not matter. Compare with depth-fixed.
data: digits
search: grid
epochs: 20
keep_weights: 100
space:
  method: depth
  depth.truncation: [5, 10, 25, 50]
  seed: [0, 1, 2, 3, 4]
  width: 32
  lr: 0.01
