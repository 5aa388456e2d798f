# The depth process: truncation K against width M, three seeds a cell.
data: digits
search: grid
epochs: 40
space:
  method: depth
  depth.truncation: [2, 5, 10, 25]
  width: [16, 32, 64, 128]
  seed: [0, 1, 2]
  lr: 1e-2
