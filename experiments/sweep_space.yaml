# The sweep in docs/results.md.
lr: {low: 3e-4, high: 3e-2, log: true}
batch_size: [32, 64, 128]
network.args.dropout: {low: 0, high: 0.5}
network.args.batch_norm: [false, true]
