"""Whether predictions came true, and which old videos deserve new packaging."""
