# TensorFlow's medium LSTM on the Penn Treebank
task: language-model
batch_size: 20
text:
  unit: word
  sequence_length: 35
  min_count: 1
  sum_over_time: true
network:
  name: lstm
  args: {units: 650, layers: 2, dropout: 0.5, forget_bias: 0}
  initializer: random_uniform
  initializer_args: {minval: -0.05, maxval: 0.05}
optimizer:
  name: sgd
  lr: 1
  clip_global_norm: 5
schedule:
  name: step
  decay_epochs: [6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22,
                 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38]
  args: {gamma: 0.8}
epochs: 39
