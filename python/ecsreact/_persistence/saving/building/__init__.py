"""`CodecRegistry.build`: components from the plain data of a content file.

A saved value was written by its shape, and is trusted to mean what that wrote. This data was
written by a person, so each value is checked alone, and an error says where it stands.
"""

from .components import build_components

__all__ = ["build_components"]
