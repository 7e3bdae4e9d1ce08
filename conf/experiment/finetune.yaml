# @package _global_
# Trains the last blocks of the pretrained encoders first. For one kind alone: finetune.inputs=[thumbnail].
defaults:
  - override /words: contextual

finetune:
  inputs: [frames, thumbnail, headline]
