# An LSTM that writes Shakespeare, character by character
task: language-model
batch_size: 32
val_fraction: 0.05
text:
  unit: character
  sequence_length: 50
  sample_length: 300
  temperature: 0.8
network:
  name: lstm
  args: {units: 256, layers: 1, embedding: 64}
optimizer:
  name: adam
  lr: 0.006
  clip_global_norm: 1
lr_schedule: cosine
epochs: 5
