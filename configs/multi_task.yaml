# Three questions about each digit on one trunk, with a controller that is trained apart from its modules
task: multi-task
data: digits
multi_task:
  heads:
    digit: {}
    parity:
      groups: {even: [0, 2, 4, 6, 8], odd: [1, 3, 5, 7, 9]}
    size:
      groups: {small: [0, 1, 2, 3], medium: [4, 5, 6], large: [7, 8, 9]}
network:
  name: multi_task
  args: {modules: 4}
optimizer: adam
lr: 0.003
lr_schedule: cosine
epochs: 30
update:
  groups:
    # Each batch's gradient is clipped; the mean of four is then applied by an Adam of the controller's own.
    - name: controller
      pattern: ^controller\.
      optimizer: {clip_global_norm: 0.5, clip_when: before, period: 4}
