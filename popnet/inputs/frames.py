"""The opening of a video, as evenly spaced frames."""

from typing import TYPE_CHECKING, Any

from popnet.inputs.pictures import PictureInput
from popnet.inputs.protocol import Column

if TYPE_CHECKING:
    from torch import nn


class Frames(PictureInput):
    columns = (
        Column(
            "video", "a video file", "video", ("video_path", "video_file", "file", "filename", "filepath", "path"), True
        ),
    )
    title = "Opening"

    @property
    def times(self) -> list[float]:
        count, seconds = self.settings.features.frames, self.settings.features.seconds
        return [index * seconds / count for index in range(count)]

    def sampling(self) -> dict[str, Any]:
        return {"frames": self.settings.features.frames, "seconds": self.settings.features.seconds}

    def heatmap_name(self, index: int) -> str:
        return f"frame_{index:02}.png"

    def _pool(self, width: int) -> "nn.Module":
        from popnet.nets.pooling import build_pool

        return build_pool(self.settings.pooling, width)
