name: vit_base_patch32_clip_quickgelu_224.openai
revision: null
pretrained: true
