"""What an annotation says about saving: a tree of shapes, which turn values into forms and back."""

from .annotations import Shapes
from .base import CodecMissing, Shape
from .encoded import NO_ENCODINGS, Encoding, Encodings

__all__ = ["NO_ENCODINGS", "CodecMissing", "Encoding", "Encodings", "Shape", "Shapes"]
