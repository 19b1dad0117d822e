# Colorbot: from a colour's name, read by character, to its red, green and blue
task: regression
label: [red, green, blue]
batch_size: 32
network:
  name: char_rnn
  args: {embedding: 32, hidden: [128], dropout: 0.2}
optimizer: adam
lr: 0.005
lr_schedule: cosine
clip_global_norm: 5
epochs: 30
