defaults:
  - _self_
  - words: auto
  - backbone: default
  - pooling: attention
  - fusion: staged
  - model: default
  - target: per_follower
  - split: auto
  - trainer: auto
  - optimizer: adamw
  - scheduler: none
  - logger: tensorboard
  - callbacks: default
  - classic: null
  - experiment: null

seed: 0
min_age_days: 14

# A run has those of its inputs that the table holds. An entry that is null is switched off.
inputs:
  frames: {_target_: popnet.inputs.frames.Frames}
  thumbnail: {_target_: popnet.inputs.thumbnail.Thumbnail}
  headline: {_target_: popnet.inputs.headline.Headline}
  description: {_target_: popnet.inputs.description.Description}
  category: {_target_: popnet.inputs.category.Category}
  weekday: {_target_: popnet.inputs.weekday.Weekday}
  hour: {_target_: popnet.inputs.hour.Hour}
  duration: {_target_: popnet.inputs.duration.Duration}
  tags: {_target_: popnet.inputs.tags.Tags}
  speech: {_target_: popnet.inputs.speech.Speech, whisper: null}  # such as openai/whisper-base; needs the extra speech
  screen_text: {_target_: popnet.inputs.screen_text.ScreenText, ocr: false}  # needs the extra ocr

terms:
  fusion: {_target_: popnet.terms.neural.NeuralTerm}
  precedent: {_target_: popnet.terms.precedent.Precedent}

finetune:
  inputs: []  # whose pretrained encoders learn; see experiment=finetune
  blocks: 2  # how many of their last ones
  lr_scale: 0.01  # of trainer.learning_rate, for those blocks
  batch_size: 32
  max_epochs: 8
  augment: true  # random crops and light, for pictures

features:
  frames: 18
  seconds: 6.0
  as_shown: true  # as a player shows them, without bars, and resampled as the weights ask; or as stored
  precision: auto  # int8 on a CPU, fp16 on a GPU; fp32 gives the reference features
  workers: null  # one for each core
  timeout: 60  # seconds for one file
