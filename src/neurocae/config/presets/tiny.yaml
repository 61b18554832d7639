# Every step in seconds, to check a set-up. The models that it gives have learnt little.
preprocess:
  shape: [24, 32, 24]
cv:
  folds: 2
pretrain:
  epochs: 1
finetune:
  epochs: 2
transfer:
  epochs: 1
saliency:
  scans: 2
