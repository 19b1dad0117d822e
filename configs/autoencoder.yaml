# An autoencoder with a code of 32 numbers, on Fashion-MNIST
task: autoencoder
data:
  source: fashion-mnist
  batch_size: 128
network:
  name: autoencoder
  args: {hidden: [512, 128], code: 32}
optimizer:
  name: adam
  lr: 0.002
  clip_value: 1
lr_schedule: cosine
epochs: 8
