"""The picture towers of CLIP and SigLIP, as maps.

Their embedding is read out by attention, so it is not the mean of the patch tokens. But attention adds up what each
patch contributes, and these maps hold those contributions, shifted so that their mean is the embedding.
"""

from typing import Any

import torch
from torch import Tensor

_TRACED_BLOCKS = 4  # earlier ones write little into the class token directly


def _contributions(query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """query: [frames, heads, size]; the others: [frames, tokens, heads, size]. Returns [frames, tokens, width]."""
    scores = (keys * query.unsqueeze(1)).sum(dim=-1, keepdim=True) * int(keys.shape[-1]) ** -0.5
    return (scores.softmax(dim=1) * values).flatten(2)


def _around(embedding: Tensor, contributions: Tensor) -> Tensor:
    """embedding: [frames, width]; contributions: [frames, patches, width]."""
    return embedding.unsqueeze(1) + int(contributions.shape[1]) * (contributions - contributions.mean(1, keepdim=True))


def class_token_patches(model: Any, planes: Tensor) -> Tensor:
    """CLIP. planes: [frames, 3, side, side]. Returns [frames, patches, width]."""
    tokens, written = model.norm_pre(model._pos_embed(model.patch_embed(planes))), []
    for block in model.blocks[:-_TRACED_BLOCKS]:
        tokens = block(tokens)
    for block in model.blocks[-_TRACED_BLOCKS:]:
        attention = block.attn
        queries, keys, values = attention.qkv(block.norm1(tokens)).unflatten(-1, (3, attention.num_heads, -1)).unbind(2)
        contributions = _contributions(queries[:, 0], keys, values)
        written.append(contributions[:, 1:] @ attention.proj.weight.T)
        if block is model.blocks[-1]:  # only the class token is read from here on
            tokens, attended = tokens[:, :1], contributions.sum(dim=1, keepdim=True)
        else:
            heads = (part.transpose(1, 2) for part in (queries, keys, values))
            attended = torch.nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
        tokens = tokens + attention.proj(attended)
        tokens = tokens + block.mlp(block.norm2(tokens))
    patches = torch.stack(written).sum(dim=0)
    # Given the class token's deviation, the last norm is linear.
    deviation = (tokens - tokens.mean(dim=-1, keepdim=True)).square().mean(dim=-1, keepdim=True).sqrt()
    patches = (patches - patches.mean(dim=-1, keepdim=True)) / deviation * model.norm.weight
    return _around(model.head(model.norm(tokens))[:, 0], patches @ model.head.weight.T)


def attention_pool_patches(model: Any, planes: Tensor) -> Tensor:
    """SigLIP. The shapes are as above."""
    pool = model.attn_pool
    keys, values = pool.kv(model.forward_features(planes)).unflatten(-1, (2, pool.num_heads, -1)).unbind(2)
    contributions = _contributions(pool.q(pool.latent).reshape(1, pool.num_heads, -1), keys, values)
    pooled = pool.proj(contributions.sum(dim=1))
    return _around(pooled + pool.mlp(pool.norm(pooled)), contributions @ pool.proj.weight.T)
