# The defaults of GluonCV's train_imagenet.py
task: classification
data:
  batch_size: 32
  drop_last: true
  channels: 3
  image_size: 224
  crop_ratio: 0.875
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  augment: [imagenet-crop, flip, colour, lighting]
  colour_strength: 0.4
  lighting_strength: 0.1
  mixup_per: batch
network:
  name: resnet50_v1b  # the script has no default
  initializer: mxnet.msra_prelu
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
