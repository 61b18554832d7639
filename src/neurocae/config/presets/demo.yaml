# Sized for the simulated cohort of `neurocae demo`: a few minutes on two cores.
preprocess:
  shape: [48, 64, 48]
cv:
  folds: 3
saliency:
  scans: 3
