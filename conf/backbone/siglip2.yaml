name: vit_base_patch16_siglip_224.v2_webli
revision: null
pretrained: true
