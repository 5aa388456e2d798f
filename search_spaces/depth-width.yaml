# Depth-process paper: narrower layers should make the inferred network deeper.
data: digits
search: grid
epochs: 20
keep_weights: 100
space:
  method: depth
  width: [8, 16, 50, 128]
  seed: [0, 1, 2, 3, 4]
  lr: 0.01
