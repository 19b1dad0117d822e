# The Branin function's minimum, from 16 starts
task: minimization
data: branin
starts: 16
optimizer: adam
lr: 0.05
lr_schedule: cosine
train_steps: 1000
