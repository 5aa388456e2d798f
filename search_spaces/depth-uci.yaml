# Depth-process paper: UCI regression, beside MC dropout. Set `data.name`, and `data.split` from 0 to 19.
data: {name: uci-yacht, split: 0}
task: regression
search: grid
epochs: 20
select: {minimize: rmse}
space:
  method: [depth, dropout]
  width: 50
  layers: 2
  batch_size: 2048           # all rows at once: batch norm's noise would swamp these targets
  passes: 50
  lr: 0.02
  weight_decay: [0.01, 1]
  dropout.rate: 0.01
  dropout.prediction_draws: 16
  depth.alpha: 1.1
  depth.beta: 2
  depth.head_start: 30
  depth.truncation: 5
  depth.temperature: 0.1
  depth.draws: 1
