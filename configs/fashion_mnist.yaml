# The small CNN on Fashion-MNIST
data:
  source: fashion-mnist
  batch_size: 128
network:
  name: cnn
  args: {dropout: 0.4}
optimizer: adam
lr: 0.002
lr_schedule: cosine
label_smoothing: 0.05
epochs: 14
