# @package _global_
# Bielski and Trzciński (2018). docs/models.md says which settings are theirs.
defaults:
  - override /words: glove
  - override /backbone: resnet50
  - override /pooling: attention
  - override /fusion: staged
  - override /model: paper
  - override /target: per_follower

min_age_days: 14
features:
  frames: 18
  seconds: 6.0
  as_shown: false
