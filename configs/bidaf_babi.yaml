# BiDAF on bAbI stories
task: question-answering
batch_size: 32
network:
  name: bidaf
  args: {hidden: 32, dropout: 0.2}
optimizer:
  name: adadelta
  lr: 1.0
  args: {epsilon: 1e-6}
  clip_global_norm: 5
update:
  ema: 0.998
  ema_warmup: true
train_steps: 300
steps_per_val: 100
epochs_per_val: 0
