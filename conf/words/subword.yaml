kind: subword
repository: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: e8f8c211226b894fcb81acc59f3b34ba3efd5f42
file: model.safetensors
path: null  # a folder with the model's tokenizer.json and model.safetensors
max_tokens: 48
