# @package _global_
# Click rate against the other arms of the same A/B test.
defaults:
  # Arms share their video and channel, so there is little to go by but what the headline means.
  - override /words: contextual
  - _self_

target:
  measure: clicks
  divisor: test
  column: null
  quantile: 0.5
  threshold: null
