"""Speech to text: Whisper's weights from the hub, run by its makers' package. Workers run `transcribe`."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

FILES = ("config.json", "model.safetensors")

_SILENCE = 10 ** (-50 / 20)  # the loudest sample, of full scale
_NO_SPEECH, _LEAST_LOG_PROBABILITY, _MOST_COMPRESSION = 0.6, -1.0, 2.4  # Whisper's own limits
_TOKENS_A_SECOND = 10
_SOUNDS = r"\[.*?\]|\(.*?\)|\*.*?\*|[♪♫]"  # as in [Music]
# From the names of transformers, in which the hub has the weights.
_NAMES = {
    "model.": "", "layers.": "blocks.", "fc1": "mlp.0", "fc2": "mlp.2", "final_layer_norm": "mlp_ln",
    "self_attn_layer_norm": "attn_ln", "encoder_attn_layer_norm": "cross_attn_ln", "self_attn": "attn",
    "encoder_attn": "cross_attn", "q_proj": "query", "k_proj": "key", "v_proj": "value", "out_proj": "out",
    "encoder.layer_norm": "encoder.ln_post", "decoder.layer_norm": "decoder.ln", "embed_tokens": "token_embedding",
    "embed_positions.weight": "positional_embedding",
}  # fmt: skip


@cache
def _model(config_file: Path, weights_file: Path) -> Any:
    from safetensors.torch import load_file
    from whisper.model import ModelDimensions, Whisper

    config = json.loads(config_file.read_bytes())
    encoder = [config[key] for key in ("max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers")]
    decoder = [config[key] for key in ("max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers")]
    model, weights = Whisper(ModelDimensions(config["num_mel_bins"], *encoder, config["vocab_size"], *decoder)), {}
    for name, tensor in load_file(weights_file).items():
        for theirs, ours in _NAMES.items():
            name = name.replace(theirs, ours)
        weights[name] = tensor
    model.load_state_dict(weights)
    return model.eval()


def transcribe(config_file: Path, weights_file: Path, seconds: float, path: str) -> str:
    """Empty where nothing is said. Whisper makes words up for silence and music, so a doubtful text is dropped."""
    import whisper

    from popnet.media.sound import read_sound

    sound = read_sound(path, min(seconds, whisper.audio.CHUNK_LENGTH), whisper.audio.SAMPLE_RATE)
    if np.abs(sound).max(initial=0) < _SILENCE:
        return ""
    model = _model(config_file, weights_file)
    mel = whisper.log_mel_spectrogram(whisper.pad_or_trim(sound), model.dims.n_mels)
    most_tokens = round(_TOKENS_A_SECOND * len(sound) / whisper.audio.SAMPLE_RATE) + 4
    heard = whisper.decode(model, mel, fp16=False, without_timestamps=True, sample_len=most_tokens)
    is_doubtful = heard.no_speech_prob > _NO_SPEECH or heard.avg_logprob < _LEAST_LOG_PROBABILITY
    text = " ".join(re.sub(_SOUNDS, " ", heard.text).split())
    return "" if is_doubtful or heard.compression_ratio > _MOST_COMPRESSION or not re.search(r"\w", text) else text
