"""HDR frames as they look on an ordinary screen, with reference white placed as in ITU-R BT.2408."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

PQ, HLG = 16, 18  # FFmpeg's numbers for the transfer curves
_WHITE_NITS = 203
_KNEE = 0.75
_SDR_GAMMA = 2.4
_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """BT.2100's curves for each 16-bit code: nits for PQ, scene light from 0 to 1 for HLG."""
    signal = np.linspace(0, 1, 2**16)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        light = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    else:
        light = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return light.astype(np.float32)


def tone_map(codes: NDArray[np.uint16], transfer: int) -> NDArray[np.uint8]:
    """codes: [height, width, 3], BT.2020 RGB. Light up to the knee is kept, and highlights roll off."""
    light = _light(transfer)[codes]
    if transfer == HLG:
        light *= 1000 * (light @ _LUMINANCE)[..., None] ** 0.2
    light = np.maximum(light @ (_BT2020_TO_BT709.T / _WHITE_NITS), 0)
    excess = np.maximum(light - _KNEE, 0)
    light = np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
    return (255 * light ** (1 / _SDR_GAMMA) + 0.5).astype(np.uint8)
