"""The reader for every YAML file: plain data, and the line that each value came from.

PyYAML parses, composes and constructs. Each node is checked as it is composed, so the limits hold
while the file is read, and only the tags of plain values reach a constructor. Keys are always text.
"""

import re
from dataclasses import dataclass, field
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs.text_file import input_path, open_text, quote

MAX_BYTES = 32 * 2**20  # a file and all that it includes
MAX_DEPTH = 40  # levels of lists, mappings and includes
MAX_NODES = 2_000_000  # keys and values, with aliases and includes expanded

_CORE = "tag:yaml.org,2002:"
_TEXT, _NULL = _CORE + "str", _CORE + "null"
_DIGITS = r"[0-9]+(_[0-9]+)*"
_SPELLINGS = {
    "int": rf"[-+]?({_DIGITS}|0[xX][0-9a-fA-F]+)",
    "float": rf"[-+]?({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?[0-9]+)?"
    r"|(?i:[-+]?\.inf|\.nan)",
    "bool": r"(?i:true|false)",
    "null": r"~|null|Null|NULL|",
}
# Unquoted text has the first tag that fits it. Over 300 digits stay text: no float holds them.
_PATTERNS = {
    _CORE + name: re.compile(rf"(?!.{{301}})({spelling})\Z", re.ASCII)
    for name, spelling in _SPELLINGS.items()
}
_HARD_SPACE = "a non-breaking space; YAML needs ordinary spaces"


@dataclass(frozen=True)
class Document:
    """The contents of a YAML file."""

    path: Path
    data: dict[str, Any]
    _root: Node | None = field(default=None, repr=False, compare=False)

    def where(self, *keys: str | int) -> str:
        """The start of a message: the file and line of the deepest key that exists, and `keys`."""
        place, node = str(self.path), self._root
        for key in keys:
            if isinstance(node, SequenceNode) and key in range(len(node.value)):
                marker = node = node.value[key]
            elif isinstance(node, MappingNode) and str(key) in (entries := _entries(node)):
                marker, node = entries[str(key)]
            else:
                break
            place = _place(marker)
        trail = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        return f"{place}, {trail.removeprefix('.')}" if keys else place


def read_yaml(path: Path, *, includes: bool = False) -> Document:
    """Read a YAML mapping. With `includes`, `!include other.yaml` stands for that file's data."""
    with open_text(path, MAX_BYTES) as file:
        loader = _Loader(file.read(), path, _Reading(includes))
    data = loader.construct_document(root := loader.root())
    if not isinstance(data, dict):
        found = {list: "a list", type(None): "an empty file"}.get(type(data), "one value")
        raise InputError(f"{_place(root)}: expected 'key: value' lines, found {found}")
    return Document(path, data, root)


def parse_value(text: str) -> object:
    """One value from a command line, read as a file's would be."""
    loader = _Loader(text, Path(quote(text)), _Reading(includes=False))
    return loader.construct_document(loader.root())


@dataclass
class _Reading:
    """What a file shares with the files that it includes."""

    includes: bool
    bytes: int = 0
    nodes: int = 0
    depth: int = 0
    included: dict[Path, Node] = field(default_factory=dict)


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """The C parser under the Python composer: the C one cannot use an anchor's name twice."""

    yaml_implicit_resolvers = {None: list(_PATTERNS.items())}  # noqa: RUF012

    def __init__(
        self, text: str, path: Path, reading: _Reading, parents: tuple[Path, ...] = ()
    ) -> None:
        self.text, self.path, self.reading, self.parents = text, path, reading, parents
        stream = StringIO(text)
        stream.name = str(path)  # every mark carries it
        yaml.CSafeLoader.__init__(self, stream)
        yaml.composer.Composer.__init__(self)

    def root(self) -> Node:
        """The file's one document, apart from empty ones."""
        self.reading.bytes += len(self.text.encode())
        if self.reading.bytes > MAX_BYTES:
            raise self._error(1, f"the included files pass the limit of {MAX_BYTES // 2**20} MB")
        if control := yaml.reader.Reader.NON_PRINTABLE.search(self.text):
            line = self.text.count("\n", 0, control.start()) + 1
            raise self._error(line, f"remove the control character {quote(control[0])}")
        start = yaml.Mark(str(self.path), 0, 0, 0, None, 0)
        root: Node = ScalarNode(_NULL, "", start, start)
        try:
            while self.check_node():
                node: Any = self.compose_document()
                if root.tag == _NULL:
                    root = node
                elif node.tag != _NULL:
                    raise InputError(f"{_place(node)}: a second document; remove the '---' above")
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        return root

    def compose_node(self, parent: Node | None, index: Any) -> Node:  # noqa: ANN401
        event: Any = self.peek_event()
        line, name = event.start_mark.line + 1, event.anchor
        if isinstance(event, yaml.AliasEvent):
            if name not in self.anchors:
                raise self._error(line, f"the alias *{name} has no anchor &{name} above it")
            if self.anchors[name].end_mark is None:
                raise self._error(line, f"the alias *{name} is recursive: it is inside &{name}")
            return self._count_again(super().compose_node(parent, index), self.reading.depth, line)
        self.anchors.pop(name, None)  # YAML lets a later anchor take over a name
        is_scalar = isinstance(event, yaml.ScalarEvent)
        is_include = is_scalar and event.tag == "!include" and self.reading.includes
        levels = 0 if is_scalar and not is_include else 1
        self.reading.depth += levels
        self._count(self.reading.depth, line)
        node = super().compose_node(parent, index)
        if is_include:
            node = self._include(node.value, line)
        elif event.tag:
            self._check_tag(event.tag, node, line)
        elif is_scalar and isinstance(parent, MappingNode) and index is None:  # a key
            node.tag = _TEXT
        if name:
            self.anchors[name] = node
        self.reading.depth -= levels
        return node

    def compose_mapping_node(self, anchor: Any) -> MappingNode:  # noqa: ANN401
        node = super().compose_mapping_node(anchor)
        entries: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if key.tag != _TEXT:
                raise InputError(f"{_place(key)}: a key must be plain text")
            if ":\xa0" in key.value:
                raise InputError(f"{_place(key)}: {_HARD_SPACE}")
            if key.value in entries:
                first = f"first on line {entries[key.value][0].start_mark.line + 1}"
                raise InputError(f"{_place(key)}: duplicate key {quote(key.value)}, {first}")
            entries[key.value] = key, value
        if "<<" in entries:
            node.value = list((_merged(*entries.pop("<<")) | entries).values())
        return node

    def _check_tag(self, tag: str, node: Node, line: int) -> None:
        usual = _CORE + {ScalarNode: "str", SequenceNode: "seq", MappingNode: "map"}[type(node)]
        pattern = _PATTERNS.get(tag) if isinstance(node, ScalarNode) else None
        if tag != usual and not (pattern and pattern.match(node.value)):
            shown = quote(tag.replace(_CORE, "!!"))
            raise self._error(line, f"the tag {shown} is not allowed here; write a plain value")

    def _include(self, name: str, line: int) -> Node:
        if not name or "\0" in name:
            raise self._error(line, "!include needs a file name")
        path, parents = self.path.parent / name, (*self.parents, input_path(self.path))
        try:
            target = input_path(path)
        except OSError:
            raise self._error(line, f"cannot follow the path {quote(name)}") from None
        if target in parents:
            cycle = " -> ".join(step.name for step in (*parents, target))
            raise self._error(line, f"the includes form a cycle: {cycle}")
        if target in self.reading.included:
            return self._count_again(self.reading.included[target], self.reading.depth, line)
        try:
            with open_text(path, MAX_BYTES) as file:
                loader = _Loader(file.read(), path, self.reading, parents)
            return self.reading.included.setdefault(target, loader.root())
        except InputError as error:
            raise InputError(f"{error} (included from {self.path}, line {line})") from None

    def _count_again(self, node: Node, depth: int, line: int) -> Node:
        """Count all that an alias or a repeated include stands for."""
        levels = 0 if isinstance(node, ScalarNode) else 1
        self._count(depth + levels, line)
        if levels:
            for child in chain(*node.value) if isinstance(node, MappingNode) else node.value:
                self._count_again(child, depth + 1, line)
        return node

    def _count(self, depth: int, line: int) -> None:
        self.reading.nodes += 1
        if self.reading.nodes > MAX_NODES:
            raise self._error(line, f"more than {MAX_NODES:,} values once aliases are expanded")
        if depth > MAX_DEPTH:
            raise self._error(line, f"nested deeper than the limit of {MAX_DEPTH} levels")

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> InputError:
        lines = self.text.split("\n")
        index = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
        if re.match(r"[ -]*\t", lines[index]):
            return self._error(index + 1, "a tab in the indentation; YAML needs spaces")
        for near in range(max(index - 1, 0), index + 1):
            if re.search(r"(^ *|[:-])\xa0", lines[near]):
                return self._error(near + 1, _HARD_SPACE)
        cause = f"not valid YAML: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        return self._error(index + 1, cause)

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")


def _integer(_: _Loader, node: Node) -> int:
    return int(node.value, 16 if "x" in node.value.lower() else 10)  # PyYAML's 0100 is octal


_Loader.add_constructor(_CORE + "int", _integer)


def _merged(key: Node, value: Node) -> dict[str, tuple[Node, Node]]:
    """What `<<` brings in. The earlier mapping wins; PyYAML errs if a later one merges it too."""
    sources = value.value if isinstance(value, SequenceNode) else [value]
    if not all(isinstance(source, MappingNode) for source in sources):
        raise InputError(f"{_place(key)}: '<<' takes a mapping or a list of mappings")
    return {k: v for source in reversed(sources) for k, v in _entries(source).items()}


def _entries(mapping: Node) -> dict[str, tuple[Node, Node]]:
    return {key.value: (key, value) for key, value in mapping.value}


def _place(node: Node) -> str:
    return f"{node.start_mark.name}, line {node.start_mark.line + 1}"
