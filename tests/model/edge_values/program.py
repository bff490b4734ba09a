"""The moves of the program. Each changes the world and the graph by one write path."""

import io
import random

from ecsreact import ChildOf, OnChanged, OnRelationRemove, OnRelationSet, World, arrays

from .graph import CODECS, POOLS, RELATIONS, Contact, Graph, Node, fields_of, read_edges

MOST_ENTITIES = 8


class Program:
    def __init__(self, seed, folder, watcher_classes):
        self.random = random.Random(seed)
        self.folder = folder
        self.world = World()
        self.graph = Graph()
        self.checkpoints = []
        self.watchers = []
        self.unstarted = list(watcher_classes)

    def run(self, count):
        moves = [self.relate] * 5 + [self.assign] * 5 + [self.tick] * 4 + [self.spawn] * 2
        moves += [self.unrelate, self.despawn, self.adopt, self.clone, self.command, self.toggle]
        moves += [self.relate_batch, self.unrelate_batch, self.checkpoint, self.restore]
        moves += [self.reload, self.start_a_watcher]
        for _ in range(count):
            move = self.random.choice(moves) if len(self.graph.alive) > 1 else self.spawn
            move()
            self.compare()
            for watcher in self.watchers:
                watcher.moved()
        assert not self.unstarted
        self.tick()
        for watcher in self.watchers:
            watcher.close()

    def compare(self):
        assert read_edges(self.world) == self.graph.edges

    def entity(self):
        return self.random.choice(self.graph.alive)

    def ends(self):
        """The name of an edge that is there, or as often of any."""
        if self.graph.edges and self.random.random() < 0.5:
            return self.random.choice(list(self.graph.edges))
        return self.entity(), self.random.choice(RELATIONS), self.entity()

    def fields(self, relation):
        pools = POOLS | {"witness": self.graph.alive}
        return {name: self.random.choice(pools[name]) for name in fields_of(relation())}

    def spawn(self):
        if len(self.graph.alive) < MOST_ENTITIES:
            self.graph.alive.append(self.world.spawn(Node()))

    def despawn(self):
        entity = self.entity()
        self.world.despawn(entity)
        self.graph.despawn(entity)

    def toggle(self):
        node = self.world.get(self.entity(), Node)
        node.shown = not node.shown

    def adopt(self):
        child, parent = self.entity(), self.entity()
        if child not in self.graph.parents and parent not in self.graph.subtree(child):
            self.world.relate(child, ChildOf, parent)
            self.graph.parents[child] = parent

    def relate(self, commands=None, ends=None):
        source, relation, target = ends or self.ends()
        fields = self.fields(relation) if self.random.random() < 0.7 else None
        caller = self.world if commands is None else commands
        caller.relate(source, relation(**fields) if fields else relation, target)
        self.graph.relate(source, relation, target, fields)

    def unrelate(self, commands=None):
        source, relation, target = self.ends()
        targets = [target] if self.random.random() < 0.8 else []
        caller = self.world if commands is None else commands
        caller.unrelate(source, relation, *targets)
        self.graph.unrelate(source, relation, *targets)

    def assign(self):
        if self.graph.edges:
            ends = self.random.choice(list(self.graph.edges))
            name, value = self.random.choice(list(self.fields(ends[1]).items()))
            setattr(self.world.edge(*ends), name, value)
            self.graph.relate(*ends, self.graph.edges[ends] | {name: value})

    def command(self):
        source, relation, target = self.ends()
        with self.world.commands() as commands:
            for _ in range(3):
                self.relate(commands, (source, relation, self.random.choice([target, source])))
            self.random.choice([self.relate, self.unrelate])(commands)

    def relate_batch(self):
        relation = self.random.choice(RELATIONS)
        rows = [(self.entity(), self.entity(), self.fields(relation)) for _ in range(4)]
        sources, targets, values = map(list, zip(*rows, strict=True))
        what = arrays(relation, **{name: [each[name] for each in values] for name in values[0]})
        form = self.random.choice(["arrays", "one value", "class"])
        if form == "one value":
            what, values = relation(**values[0]), [values[0]] * len(rows)
        elif form == "class":
            what, values = relation, [None] * len(rows)
        self.world.relate_batch(sources, what, targets)
        for source, target, fields in zip(sources, targets, values, strict=True):
            self.graph.relate(source, relation, target, fields)

    def unrelate_batch(self):
        relation = self.random.choice(RELATIONS)
        sources, _, targets = map(list, zip(*(self.ends() for _ in range(3)), strict=True))
        self.world.unrelate_batch(sources, relation, targets)
        for source, target in zip(sources, targets, strict=True):
            self.graph.unrelate(source, relation, target)

    def clone(self):
        if len(self.graph.alive) < MOST_ENTITIES:
            root = self.entity()
            self.graph.clone(self.world, root, self.world.clone(root))

    def checkpoint(self):
        self.checkpoints.append((self.world.checkpoint(), self.graph.copy()))

    def restore(self):
        if self.checkpoints:
            checkpoint, graph = self.random.choice(self.checkpoints[-3:])
            self.world.restore(checkpoint)
            self.graph = graph.copy()

    def reload(self):
        file = io.BytesIO()
        self.world.save(file, CODECS)
        file.seek(0)
        assert read_edges(World.load(file, CODECS)) == self.graph.edges

    def start_a_watcher(self):
        if self.unstarted:
            self.watchers.append(self.unstarted.pop()(self))

    def tick(self):
        self.world.tick()
        for watcher in self.watchers:
            watcher.ticked()


class ReactingProgram(Program):
    """Observers change edges as edges change, so the graph is read back from the world."""

    REACTIONS_IN_A_MOVE = 4

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.reactions_left = self.REACTIONS_IN_A_MOVE
        for relation in RELATIONS:
            for event in OnRelationSet, OnChanged, OnRelationRemove:
                self.world.observe(event, relation, self.react)

    def react(self, event):
        if self.reactions_left == 0 or self.random.random() < 0.5:
            return
        self.reactions_left -= 1
        source, relation, target = (
            event.entity,
            event.relation,
            event.new_target or event.old_target,
        )
        source, relation, target = self.random.choice(
            [(source, relation, target), (target, relation, source), self.ends()]
        )
        if source not in self.world or target not in self.world:
            return
        fields = self.fields(relation)
        call = self.random.choice(["assign", "assign", "relate", "unrelate"])
        if call == "relate":
            self.world.relate(source, relation(**fields), target)
        elif call == "unrelate":
            self.world.unrelate(source, relation, target)
        elif handle := self.world.try_edge(source, relation, target):
            setattr(handle, *self.random.choice(list(fields.items())))

    def compare(self):
        self.reactions_left = self.REACTIONS_IN_A_MOVE
        edges = self.graph.edges = read_edges(self.world)
        for (source, relation, target), fields in edges.items():
            assert relation is not Contact or edges[target, relation, source] == fields
