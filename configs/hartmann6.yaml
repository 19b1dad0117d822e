# The six-dimensional Hartmann function's minimum, from 32 starts
task: minimization
data: hartmann6
starts: 32
optimizer: adam
lr: 0.05
lr_schedule: cosine
train_steps: 1000
