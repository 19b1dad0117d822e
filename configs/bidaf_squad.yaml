# A small BiDAF on SQuAD-format questions, without word vectors
task: question-answering
data:
  batch_size: 32
  val_fraction: 0.05
reading:
  window: 80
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
epochs: 8
