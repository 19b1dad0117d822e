# Extremely randomised trees for the table of --data and its --label
data:
  kind: table
network:
  name: forest
  args: {trees: 100}
