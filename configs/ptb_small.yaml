# TensorFlow's small LSTM on the Penn Treebank
task: language-model
batch_size: 20
text:
  unit: word
  sequence_length: 20
  min_count: 1
  sum_over_time: true
network:
  name: lstm
  args: {units: 200, layers: 2, dropout: 0, forget_bias: 0}
  initializer: random_uniform
  initializer_args: {minval: -0.1, maxval: 0.1}
optimizer:
  name: sgd
  lr: 1
  clip_global_norm: 5
schedule:
  name: step
  decay_epochs: [4, 5, 6, 7, 8, 9, 10, 11, 12]
  args: {gamma: 0.5}
epochs: 13
