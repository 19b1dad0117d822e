# A fully connected network for the table of --data and its --label
data:
  kind: table
network:
  name: mlp
  args: {hidden: [128, 128]}
optimizer: adam
lr: 0.003
lr_schedule: cosine
