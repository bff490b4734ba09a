"""Encodes a field of objects, so that each loads as it was."""

from typing import Any

from ..._errors import EcsTypeError, EcsValueError, FormatError
from ..formats import value_forms
from ..formats.damage import printable
from ..formats.messagepack import Buffer
from . import lost_attributes, migrated_data, nesting
from .shapes import NO_ENCODINGS, CodecMissing, Encoding, Encodings, Shapes

_REMEDY = (
    "annotate it exactly, or register the type with encode= and decode= "
    "(a random generator needs neither)"
)
_ERRORS = (*value_forms.ERRORS, RecursionError)


def decode_encoded(label: str, column: memoryview, encodings: Encodings) -> list[Any]:
    """What an `encode=` gave, which needs no annotation to read."""
    return ObjectColumn(label, Any, encodings).decode(column)


class _Plan:
    """What an annotation comes to, with the encodings that have been registered so far."""

    def __init__(self, annotation: Any, encodings: Encodings) -> None:
        shapes = Shapes(encodings)
        self.encodings = encodings
        self.shape = shapes.of(annotation)
        self.is_bounded = shapes.is_bounded
        self.instance_shapes = shapes.instance_shapes
        self.classes = shapes.classes

    def check_depth(self, values: list[Any]) -> None:
        if not self.is_bounded:
            nesting.check_depth(values, self.encodings.encoded)


class ObjectColumn:
    """The encoding of one field, by its annotation."""

    def __init__(self, label: str, annotation: Any, encodings: Encodings = NO_ENCODINGS) -> None:
        self._label = label
        self._annotation = annotation
        self.encodings = encodings
        """The registry replaces these when it gains one, so the order of registering is free."""
        try:
            self._last_plan = _Plan(annotation, encodings)
        except (*_ERRORS, NameError, SyntaxError) as error:
            raise EcsTypeError(
                f"{label} cannot be saved by its annotation ({error}); {_REMEDY}"
            ) from None

    def _plan(self) -> _Plan:
        if self._last_plan.encodings is not self.encodings:
            self._last_plan = _Plan(self._annotation, self.encodings)
        return self._last_plan

    @property
    def classes(self) -> list[type]:
        """The enums and the classes with named fields that its values may hold."""
        return self._plan().classes

    def encode(self, values: list[Any]) -> memoryview:
        """Refuses what would not load again as it is."""
        plan = self._plan()
        try:
            forms = self._write(plan, values)
            data = value_forms.encode_column(forms)
            # Only a trial shows whether the classes' own code lets them be built again.
            loaded = values if forms is values else plan.shape.read_column(data)
            if loaded is None:
                loaded = plan.shape.read(value_forms.decode(data))
        except _ERRORS as error:
            raise EcsValueError(
                f"{self._label} holds a value that cannot be saved ({error}); {_REMEDY}"
            ) from None
        if any(shape.has_other_attributes for shape in plan.instance_shapes):
            may_nest = len(plan.instance_shapes) > 1 or not plan.is_bounded
            lost_attributes.warn_of_any(values, loaded, plan.encodings.encoded, may_nest=may_nest)
        return memoryview(data)

    def encode_untried(self, values: list[Any]) -> bytearray:
        """The bytes alone, for comparing. It raises the shapes' own errors, and never warns."""
        return value_forms.encode_column(self._write(self._plan(), values))

    def _write(self, plan: _Plan, values: list[Any]) -> list[Any]:
        plan.check_depth(values)
        return plan.shape.write(values)

    def decode(self, data: Buffer) -> list[Any]:
        plan = self._plan()
        try:
            values = plan.shape.read_column(data)
        except _ERRORS as error:
            raise self._unreadable(error) from None
        if values is not None:
            return values
        forms = value_forms.forms_in(data, self._label)
        try:
            values = plan.shape.read(forms)
            plan.check_depth(values)
        except _ERRORS as error:
            raise self._unreadable(error) from None
        return values

    def _unreadable(self, error: Exception) -> FormatError:
        remedy = "if its type has changed, raise the codec's version= and give a migrate="
        if isinstance(error, CodecMissing):
            remedy = f"register that class with this name=, an encode= and a decode=, or {remedy}"
        return FormatError(f"{self._label} cannot be read: {printable(str(error))}; {remedy}")

    def convert(self, value: Any) -> Any:
        """A value of the field's type, from one that may be plain data."""
        return self.decode(value_forms.encode([migrated_data.form_of(value, self.encodings)]))[0]


class EncodedColumn(ObjectColumn):
    """The encoding of what a type's own `encode=` gives."""

    def __init__(self, label: str, encoding: Encoding, encodings: Encodings) -> None:
        super().__init__(label, Any, encodings)
        self._encoding = encoding

    def _write(self, plan: _Plan, values: list[Any]) -> list[Any]:
        return plan.encodings.forms_of_data(self._encoding, values)
