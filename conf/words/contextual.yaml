# The whole transformer, where subword takes only its first layer. Needs the extra `contextual`.
defaults:
  - subword
  - _self_

kind: contextual
