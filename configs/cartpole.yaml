# A policy gradient that balances CartPole
task: policy-gradient
data: CartPole-v1
batch_size: 8
policy:
  discount: 0.99
  episodes_per_epoch: 80
network:
  name: mlp
  args: {hidden: [64]}
optimizer: adam
lr: 0.01
lr_schedule: cosine
epochs: 8
steps_per_log: 10
