# The protocol of Rao et al. It downloads ImageNet weights, and wants a GPU: see docs/networks.md.
tasks: [ad_mci_nc]
models: [resnet50v2, inception_resnet_v2, dense_attention]
preprocess:
  shape: [113, 137, 113]
weights: {resnet50v2: imagenet, inception_resnet_v2: imagenet}
finetune: {epochs: 30, learning_rate: 1.0e-3}
augment: {rotation: 1, shift: 0.005, scale: 0.01, brightness: 0.02, contrast: 0.05}
training:
  optimiser: sgd
  schedule: constant
  l1: 0
  l2: 0
  class_weights: false
  head_epochs: 5
  unfreeze:
    - resnet50v2/stages.2
    - resnet50v2/stages.3
    - resnet50v2/norm
    - inception_resnet_v2/mixed_7a
    - inception_resnet_v2/repeat_2
    - inception_resnet_v2/block8
    - inception_resnet_v2/conv2d_7b
