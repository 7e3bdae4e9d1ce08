# The whole transformer, where subword takes only its first layer.
defaults:
  - subword
  - _self_

kind: contextual
