# ResNet-20 on CIFAR-10
data:
  source: cifar10
  batch_size: 128
  augment: [crop, flip]
network:
  name: cifar_resnet20_v1
  initializer: he_normal
optimizer:
  name: nesterov
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-3
schedule:
  name: cosine
  warmup_steps: 2 epochs
epochs: 40
