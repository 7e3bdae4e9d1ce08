kind: subword
repository: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
revision: null  # the commit that popnet pins, or else the newest
file: model.safetensors
path: null  # a folder with the model's tokenizer.json and model.safetensors
max_tokens: 48
