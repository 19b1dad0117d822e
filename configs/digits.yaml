# The small CNN on scikit-learn's digits
data: digits
network: cnn
optimizer: adam
lr: 0.003
lr_schedule: cosine
epochs: 30
