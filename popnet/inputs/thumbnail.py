"""The picture that stands for a video in a feed."""

from typing import TYPE_CHECKING

from popnet.encoders.hub import CLIP
from popnet.inputs.pictures import PictureInput
from popnet.inputs.protocol import Column

if TYPE_CHECKING:
    from popnet.inputs.representations import Representation

_SPELLINGS = ("thumbnail_path", "thumbnail_file", "thumb", "image", "picture", "cover")


class Thumbnail(PictureInput):
    columns = (Column("thumbnail", "a picture file", "picture", _SPELLINGS, suffices=True),)
    default_backbone = CLIP

    def representations(self) -> list["Representation"]:
        from popnet.inputs.representations import Lookalikes

        (mean,) = super().representations()
        return [mean, Lookalikes(name="lookalikes", input=self.name, of=mean)]
