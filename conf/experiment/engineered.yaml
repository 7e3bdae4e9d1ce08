# @package _global_
# The Globoplay study (2021): is a video in the top quarter by views?
defaults:
  - override /classic: engineered
  - override /target: views

target:
  quantile: 0.75
