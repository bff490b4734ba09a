"""What a command buffer must do to the model, merges and failures included."""

import dataclasses

from ecsreact import ComponentExistsError, RelationError

from .schema import CASCADING, COMPONENTS, EXCLUSIVE, arguments


@dataclasses.dataclass(frozen=True)
class Command:
    name: str
    entity: int | None
    bundle: dict | None = None
    relation: type | None = None
    target: int | None = None

    def record(self, commands):
        """Put this in a real buffer, and return it with its entity known."""
        if self.name == "spawn":
            return dataclasses.replace(self, entity=commands.spawn(*arguments(self.bundle)))
        if self.relation:
            rest = [self.relation] if self.target is None else [self.relation, self.target]
        else:
            rest = self.bundle if self.name == "remove" else arguments(self.bundle or {})
        getattr(commands, self.name)(self.entity, *rest)
        return self


def leaves(error):
    """Return the exceptions that an error stands for."""
    if isinstance(error, BaseExceptionGroup):
        return [leaf for each in error.exceptions for leaf in leaves(each)]
    return [error]


def apply(model, commands):
    """Apply a buffer to the model, and return the classes of the errors that it must raise."""
    errors = []
    for at, command in enumerate(commands):
        if command.name == "spawn":
            model.spawn(command.entity)
        if command.entity in model.entities and not _merges(model, command, commands[at + 1 :]):
            errors.append(_apply(model, command))
    return list(filter(None, errors))


def _merges(model, command, later):
    """Say whether a later command stands in for this one."""
    for other in later:
        if command.name == "relate" and other.name == "despawn":
            break
        if other.entity != command.entity:
            continue
        if command.name == other.name == "set":
            return command.bundle.keys() == other.bundle.keys()
        if not (command.name == other.name == "relate"):
            break
        if other.relation is not command.relation or other.relation not in EXCLUSIVE:
            break
        edge = other.entity, other.relation, other.target
        if other.target in model.entities and not model.refuses(*edge):
            return True
    return False


def _apply(model, command):
    entity, relation, target = command.entity, command.relation, command.target
    match command.name:
        case "add" if any(cls in COMPONENTS and model.has(entity, cls) for cls in command.bundle):
            return ComponentExistsError
        case "spawn" | "add" | "set":
            for cls, values in command.bundle.items():
                model.write(entity, cls, values)
        case "remove":
            for cls in command.bundle:
                model.remove(entity, cls)
        case "despawn":
            model.despawn(entity)
        case "unrelate":
            model.unrelate(entity, relation, target)
        case "relate" if target not in model.entities:
            if relation in CASCADING:
                model.despawn(entity)
            elif relation in EXCLUSIVE:
                model.unrelate(entity, relation)
        case "relate" if model.refuses(entity, relation, target):
            return RelationError
        case "relate":
            model.relate(entity, relation, target)
    return None
