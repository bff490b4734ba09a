"""Plain data, as `migrate=` and the inspector see it: values with no classes of the program's.

An enum's member is its value, a dataclass a dict, and a tuple, named or not, a list. A vector
keeps its class. A value whose class has an `encode=` is what that gave.
"""

from collections import deque
from typing import Any

import msgspec
import numpy as np

from ..._errors import FormatError, shown
from . import messagepack, scalars, value_forms
from .damage import printable
from .messagepack import Buffer
from .value_forms import NATIVE, Choice, Classed, Encoded, Key, Member, Named


class Presenter:
    """Turns forms into plain data."""

    def present_or_refuse(self, form: Any, what: str) -> Any:
        """As `present`, but it raises a `FormatError` that names `what`."""
        try:
            return self.present(form)
        except (*value_forms.ERRORS, RecursionError) as error:
            raise FormatError(f"{what} cannot be read: {printable(str(error))}") from None

    def present(self, form: Any, *, is_key: bool = False) -> Any:
        """With `is_key`, the data must be hashable, so an array becomes a tuple."""
        if type(form) in NATIVE or type(form) in scalars.VECTORS:
            return form
        match form:
            case list() | tuple():
                items = [self.present(item, is_key=is_key) for item in form]
                return tuple(items) if is_key else items
            case dict():
                data = {
                    self.present(key, is_key=True): self.present(item) for key, item in form.items()
                }
                if len(data) < len(form):
                    raise ValueError("two keys of a dict are one without their classes")
                return data
            case Key():
                return self.present(form.form, is_key=True)
            case Member():
                content = form.value
            case Named():
                content = list(form.fields.values())
            case Classed():
                content = form.content
            case Choice():
                content = form.form
            case Encoded():
                return self.present_encoded(form, is_key)
            case _:
                return form
        return self.untagged(form, self.present(content, is_key=is_key))

    def present_encoded(self, tag: Encoded, is_key: bool) -> Any:
        """A subclass that has the codec may give the value itself."""
        return self.present(tag.form, is_key=is_key)

    def untagged(self, tag: Member | Named | Classed | Choice, data: Any) -> Any:
        """What stands for a tag whose content is `data`. A subclass may keep more of the tag."""
        return data


def decode(data: Buffer, what: str = "a value") -> Any:
    """Decodes to plain data, without the program's classes."""
    return Presenter().present_or_refuse(value_forms.decode(data, what), what)


def deque_as_dict(queue: deque[Any]) -> dict[str, Any]:
    return {"items": list(queue), "maxlen": queue.maxlen}


def _encodable(value: Any) -> Any:
    """Stands in for a value that msgspec cannot encode by itself."""
    if type(value) is deque:
        return deque_as_dict(value)
    if isinstance(value, np.generic) and value.dtype.char in "?bBhHiIlLqQefdSU":
        return value.item()
    if type(value) is not np.ndarray:
        raise TypeError(f"there is no encoding for {shown(value)}")
    return msgspec.Raw(value_forms.encode(value))


_encoder = msgspec.msgpack.Encoder(enc_hook=_encodable)


def encode(value: object) -> bytes:
    """Encodes a value as plain data, which loses its classes."""
    return bytes(messagepack.encode(value, _encoder))
