# The most accurate network that answers 256 images within a millisecond.
command: python fashion_script.py {args} --epochs {epochs} --seed {seed} --out {folder}
objectives: {val_acc: maximize}
constraints: {latency_ms: {max: 1}}
trials: 30
epochs: 27
space:
  lr: {low: 1e-3, high: 0.3, log: true}
  momentum: {low: 0.5, high: 0.95}
  decay: {low: 1e-6, high: 1e-2, log: true}
  width: [16, 32, 64, 128, 256]
