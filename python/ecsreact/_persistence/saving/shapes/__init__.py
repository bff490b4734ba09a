"""What an annotation says about saving: a tree of shapes, which turn values into forms and back."""

from .annotations import Shapes
from .base import Shape
from .containers import PlainShape

__all__ = ["PlainShape", "Shape", "Shapes"]
