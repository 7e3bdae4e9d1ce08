# @package _global_
# Linear classifiers on n-gram counts, and their stack: will a video pass 50,000 views?
defaults:
  - override /classic: ngrams
  - override /model: paper
  - override /target: views

target:
  threshold: 50000

inputs: {frames: null, thumbnail: null, weekday: null, hour: null, duration: null, tags: null, speech: null, screen_text: null}
terms:
  fusion: null
  precedent: null
  stack: {_target_: popnet.classic.stack.Stack}
