# contextual for a table of up to 2,500 videos, where it gains the most and costs little; otherwise subword.
defaults:
  - subword
  - _self_

kind: auto
