"""Only what is meant to be public is: a new name has to be added here on purpose."""

import pkgutil

import pytest

import ecsreact
from components import Damaged, Health

# Besides what a class inherits from the standard library. Classes that are left out have none.
ATTRIBUTES = {
    "Change": "entity kind old related tick type type_index value",
    "ChangeKind": """
        COMPONENT_ADDED COMPONENT_REMOVED ENTITY_CREATED ENTITY_DESTROYED RELATION_LINKED
        RELATION_UNLINKED TAG_ADDED TAG_REMOVED VALUE_CHANGED
    """,
    "Changes": "count entities index kinds of old related ticks to_arrow to_dict values",
    "Codec": "name type version",
    "CodecRegistry": "build register",
    "Collected": "changed columns entered exited run",
    "Collector": "close drain",
    "Columns": "to_arrow to_dict",
    "Commands": "add apply despawn relate remove set spawn trigger unrelate",
    "Contacts": "close drain",
    "DeltaStream": "close drain",
    "Diff": "entity is_added is_added_or_updated is_changed is_removed is_updated old value",
    "Edges": "sources targets to_arrow to_dict values",
    "EventReader": "close drain",
    "History": "balance balance_all close diff diff_all",
    "IVec2": "angle distance_to dot length length_squared normalized replace rotated x y",
    "IVec3": "cross distance_to dot length length_squared normalized replace x y z",
    "Index": "close count one sum to_arrow to_dict",
    "Journal": "changes close drop_before load",
    "Observer": "close disable enable",
    "ObserverEvent": """
        entity event new_target old old_target origin payload relation restoring row stop type
        user_data value world
    """,
    "Query": """
        among any_of by_depth columns entities having including optional related run shuffled
        single to_arrow to_dict where without
    """,
    "QuerySystem": "define_query setup teardown update",
    "ReactiveEntitySet": """
        columns data ids on_data_changed on_item_added on_item_removed register unregister watch
    """,
    "ReactiveSystem": "changed define_query execute setup teardown",
    "Replica": "apply local reconnect source tick",
    "Rows": "columns entities run to_arrow to_dict",
    "Space": "at close contacts near nearest offset pairs within",
    "StructuralObserver": """
        on_component_added on_component_removed on_entity_created on_entity_destroyed
        on_relation_linked on_relation_unlinked on_tag_added on_tag_removed
    """,
    "Subscription": "close drain",
    "SystemGroup": "add_system alpha close remove_system system",
    "Time": "dt elapsed step",
    "Trace": "close",
    "TraceEntry": "file kind line old tick value",
    "Vec2": "angle distance_to dot length length_squared normalized replace rotated x y",
    "Vec3": "cross distance_to dot length length_squared normalized replace x y z",
    "World": """
        add add_system ancestors checkpoint clear clone collector commands current_tick
        descendants describe despawn despawn_batch emit events get get_batch has history index
        load observe observe_structural_changes on query relate remove remove_batch
        remove_system resources restore run save set set_batch sources space spawn spawn_batch stats
        step subscribe subscribe_entity_lifecycle subscribe_relation subscribe_tag system target
        targets tick touch trace trigger try_get type_index type_of types_of unrelate
        edge try_edge edges relate_batch unrelate_batch clone_batch system_group
    """,
}
CLASSES = [name for name in ecsreact.__all__ if isinstance(getattr(ecsreact, name), type)]


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_all_lists_each_public_name_once():
    assert sorted(ecsreact.__all__) == sorted(public(vars(ecsreact)))


def test_every_module_is_private():
    assert public(module.name for module in pkgutil.iter_modules(ecsreact.__path__)) == set()


@pytest.mark.parametrize("name", sorted({*CLASSES, *ATTRIBUTES}))
def test_a_class_has_only_its_listed_attributes(name):
    cls = getattr(ecsreact, name)
    foreign = [base for base in cls.__mro__[1:] if not base.__module__.startswith("ecsreact")]
    inherited = {attribute for base in foreign for attribute in dir(base)}
    assert public(dir(cls)) - inherited == set(ATTRIBUTES.get(name, "").split())


def test_instances_add_no_public_attributes(world, tmp_path):
    codecs = ecsreact.CodecRegistry()
    codecs.register(Health)
    with ecsreact.Journal(world, tmp_path / "journal", codecs) as journal:
        instances = [
            world,
            world.checkpoint(),
            world.trace(world.spawn(), Health),
            world.events(Damaged),
            codecs,
            journal,
            ecsreact.DeltaStream(world, codecs),
            ecsreact.Replica(ecsreact.World(), codecs),
            ecsreact.ReactiveEntitySet(Health),
        ]
        for instance in instances:
            assert public(dir(instance)) == public(dir(type(instance))), instance
