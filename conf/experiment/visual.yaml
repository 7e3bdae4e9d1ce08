# @package _global_
# Support vector regression on deep features, channel figures and hand-made cues.
defaults:
  - override /classic: visual
