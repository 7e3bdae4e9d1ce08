"""The text under a video."""

from popnet.inputs.context import TextInput
from popnet.inputs.protocol import Column


class Description(TextInput):
    columns = (Column("description", "the text under the video", spellings=("video_description", "Beschreibung")),)
