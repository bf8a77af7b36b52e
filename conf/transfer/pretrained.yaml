# Fine-tune the weights of model=foundation. The control starts from random weights.
pretrained: true
rehearsal: 0.5
