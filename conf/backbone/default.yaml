# CLIP for thumbnails, and ResNet50 for frames.
name: null
revision: null
pretrained: true
