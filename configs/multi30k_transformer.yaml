# A small Transformer from English to German, on Multi30k
task: translation
data:
  batch_size: 512
translation:
  source_language: en
  target_language: de
  lowercase: true
  vocabulary_size: 4000
  batch_tokens: 1024
network:
  name: transformer
  args: {width: 128, heads: 4, hidden: 512, encoder_layers: 3, decoder_layers: 2, dropout: 0.15}
loss:
  label_smoothing: 0.1
optimizer:
  name: adam
  lr: 1.2
  args: {beta2: 0.98}
schedule:
  name: noam
  args: {model_dim: 128, warmup_steps: 600}
update:
  accum_steps: 2
  average_checkpoints: 5
epochs: 22
