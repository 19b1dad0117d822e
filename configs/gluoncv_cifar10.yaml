# The defaults of GluonCV's train_cifar10.py
task: classification
data:
  source: cifar10
  val_fraction: 0  # the script trains on all of the training images
  batch_size: 32
  drop_last: true
  mean: [0.4914, 0.4822, 0.4465]
  std: [0.2023, 0.1994, 0.2010]
  augment: [crop, flip]
  crop_padding: 4
  mixup_per: batch
network:
  name: cifar_resnet20_v1  # the script's default is no longer in the zoo
  initializer: mxnet.xavier
optimizer:
  name: nag
  lr: 0.1
  momentum: 0.9
  weight_decay: 1e-4
  decay_all: true
schedule:
  name: gluoncv.step
  decay_epochs: [40, 60]
epochs: 3
save_every_epochs: 10
