"""The platform's or the publisher's own kind of video."""

from popnet.inputs.context import CategoryInput
from popnet.inputs.protocol import Column


class Category(CategoryInput):
    columns = (
        Column("category", "as in the training table", "category", ("category_name", "category_id", "Kategorie")),
    )
