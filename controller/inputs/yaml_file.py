"""The reader for every YAML file: plain data, and the line that each value came from.

Values are built straight from the parser's events. The limits are therefore checked while the
file is read, and no tag can reach a constructor. Keys are always text. As in PyYAML, an alias is
the same object as its anchor.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from wakegrid.controller.errors import InputError
from wakegrid.controller.inputs.text_file import input_path, open_text, quote

MAX_BYTES = 32 * 2**20  # a file and all that it includes
MAX_DEPTH = 40  # levels of lists, mappings and includes
MAX_NODES = 2_000_000  # keys and values, with aliases and includes expanded

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CORE_TAG = "tag:yaml.org,2002:"
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
# What unquoted text means: the first pattern that matches all of it. Anything else stays text.
_SCALARS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "int": (rf"[-+]?{_DIGITS}", int),
    "float": (rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?", float),
    "int_hex": (r"[-+]?0[xX][0-9a-fA-F]+", lambda text: int(text, 16)),
    "float_special": (r"(?i:[-+]?\.inf|\.nan)", lambda text: float(text.replace(".", ""))),
    "bool": (r"(?i:true|false)", lambda text: text.lower() == "true"),
    "null": (r"~|null|Null|NULL|", lambda text: None),
}
_SCALAR = re.compile("|".join(f"(?P<{k}>{v[0]})" for k, v in _SCALARS.items()), re.ASCII)
_HARD_SPACE = "a non-breaking space; YAML needs ordinary spaces"
_MAX_NUMBER_LENGTH = 300  # longer runs of digits stay text; they would not fit a float


@dataclass(slots=True)
class _Node:
    value: Any
    path: Path
    line: int
    # By key or list index: the node that marks the place (the key, or the item), and the value.
    children: "dict[str | int, tuple[_Node, _Node]] | None" = None
    size: int = 1
    height: int = 0


@dataclass(frozen=True)
class Document:
    """The contents of a YAML file."""

    path: Path
    data: dict[str, Any]
    _root: _Node | None = field(default=None, repr=False, compare=False)

    def where(self, *keys: str | int) -> str:
        """The start of a message: the file and line of the deepest key that exists, and `keys`."""
        place, node = str(self.path), self._root
        for key in keys:
            children = (node and node.children) or {}
            child = children.get(key) or children.get(str(key))
            if child is None:
                break
            marker, node = child
            place = f"{marker.path}, line {marker.line}"
        trail = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        return f"{place}, {trail.removeprefix('.')}" if keys else place


AFTER_READING: ContextVar[Callable[[Document], None]] = ContextVar(
    "after_reading", default=lambda _: None
)
"""Lets a sweep follow the names of files that another library opens."""


def read_yaml(path: Path, *, includes: bool = False) -> Document:
    """Read a YAML mapping. With `includes`, `!include other.yaml` stands for that file's data."""
    root = _Reader(path, includes, _Totals(), ()).read(depth=0)
    if not isinstance(root.value, dict):
        found = {list: "a list", type(None): "an empty file"}.get(type(root.value), "one value")
        raise InputError(f"{path}, line {root.line}: expected 'key: value' lines, found {found}")
    document = Document(path, root.value, root)
    AFTER_READING.get()(document)
    return document


def parse_value(text: str) -> Any:
    """One value from a command line, read as a file's would be."""
    return _Reader(Path(quote(text)), False, _Totals(), ()).parse(text, depth=0).value


@dataclass
class _Totals:
    """What a file and the files that it includes have used of the limits."""

    bytes: int = 0
    nodes: int = 0
    included: dict[Path, _Node] = field(default_factory=dict)


@dataclass
class _Reader:
    path: Path
    includes: bool
    totals: _Totals
    parents: tuple[Path, ...]
    anchors: dict[str, _Node | None] = field(default_factory=dict)  # None while still being read

    def read(self, depth: int) -> _Node:
        with open_text(self.path, MAX_BYTES) as file:
            return self.parse(file.read(), depth)

    def parse(self, text: str, depth: int) -> _Node:
        self.totals.bytes += len(text.encode())
        if self.totals.bytes > MAX_BYTES:
            raise self._error(1, f"the included files pass the limit of {MAX_BYTES // 2**20} MB")
        if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
            line = text.count("\n", 0, control.start()) + 1
            raise self._error(line, f"remove the control character {quote(control[0])}")
        root = _Node(None, self.path, 1)
        try:
            self._events = yaml.parse(text, _PARSER)
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    node = self._node(event, depth)
                    if root.value is None:
                        root = node
                    elif node.value is not None:
                        raise self._error(node.line, "a second document; remove the '---' above")
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, text.split("\n")) from None
        return root

    def _node(self, event: Any, depth: int, *, is_key: bool = False) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            name = event.anchor
            if name not in self.anchors:
                raise self._error(line, f"the alias *{name} has no anchor &{name} above it")
            if (target := self.anchors[name]) is None:
                raise self._error(line, f"the alias *{name} is recursive: it is inside &{name}")
            return self._count(target, depth, line)
        if event.anchor:
            self.anchors[event.anchor] = None
        if not isinstance(event, yaml.ScalarEvent):
            node = self._collection(event, depth, line)
        elif event.tag == "!include" and self.includes:
            node = self._include(event.value, depth, line)
        else:
            value = event.value if is_key and not event.tag else self._scalar(event, line)
            node = self._count(_Node(value, self.path, line), depth, line)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _scalar(self, event: Any, line: int) -> Any:
        text, tag = event.value, event.tag
        if tag == _CORE_TAG + "str" or (tag is None and event.style):
            return text
        match = _SCALAR.fullmatch(text) if len(text) <= _MAX_NUMBER_LENGTH else None
        kind = (match and match.lastgroup) or ""
        value = _SCALARS[kind][1](text) if kind else text
        if tag is None or (kind and tag == _CORE_TAG + kind.partition("_")[0]):
            return value
        if tag == _CORE_TAG + "float" and kind == "int":
            return float(value)
        raise self._tag_error(tag, line)

    def _collection(self, start: Any, depth: int, line: int) -> _Node:
        is_list = isinstance(start, yaml.SequenceStartEvent)
        if start.tag not in (None, _CORE_TAG + ("seq" if is_list else "map")):
            raise self._tag_error(start.tag, line)
        before = self.totals.nodes
        node = self._count(_Node(None, self.path, line, height=1), depth, line)
        children: dict[str | int, tuple[_Node, _Node]] = {}

        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            marker = child = self._node(event, depth + 1, is_key=not is_list)
            key = len(children) if is_list else marker.value
            if not is_list:
                if not isinstance(key, str):
                    raise self._error(marker.line, "a key must be plain text")
                if ":\xa0" in key:
                    raise self._error(marker.line, _HARD_SPACE)
                if key in children:
                    cause = f"duplicate key {quote(key)}, first on line {children[key][0].line}"
                    raise self._error(marker.line, cause)
                child = self._node(next(self._events), depth + 1)
            children[key] = marker, child
            node.height = max(node.height, child.height + 1)
        if "<<" in children:
            children = self._merged(*children.pop("<<")) | children
        values = {key: child.value for key, (_, child) in children.items()}
        node.value = list(values.values()) if is_list else values
        node.children, node.size = children, self.totals.nodes - before
        return node

    def _merged(self, marker: _Node, node: _Node) -> dict[str | int, tuple[_Node, _Node]]:
        """The entries that `<<` brings in. Of several mappings, the earlier one wins."""
        sources = [node]
        if isinstance(node.value, list):
            sources = [item for _, item in (node.children or {}).values()]
        if not all(isinstance(source.value, dict) for source in sources):
            raise self._error(marker.line, "'<<' takes a mapping or a list of mappings")
        return {k: v for source in reversed(sources) for k, v in (source.children or {}).items()}

    def _include(self, name: str, depth: int, line: int) -> _Node:
        if not name or "\0" in name:
            raise self._error(line, "!include needs a file name")
        path, chain = self.path.parent / name, (*self.parents, input_path(self.path))
        self._count(_Node(None, path, line, height=1), depth, line)
        try:
            target = input_path(path)
        except (OSError, RuntimeError):
            raise self._error(line, f"cannot follow the path {quote(name)}") from None
        if target in chain:
            cycle = " -> ".join(step.name for step in (*chain, target))
            raise self._error(line, f"the includes form a cycle: {cycle}")
        if target in self.totals.included:
            return self._count(self.totals.included[target], depth + 1, line)
        try:
            node = _Reader(path, True, self.totals, chain).read(depth + 1)
        except InputError as error:
            raise InputError(f"{error} (included from {self.path}, line {line})") from None
        self.totals.included[target] = node
        return node

    def _count(self, node: _Node, depth: int, line: int) -> _Node:
        self.totals.nodes += node.size
        if self.totals.nodes > MAX_NODES:
            raise self._error(line, f"more than {MAX_NODES:,} values once aliases are expanded")
        if depth + node.height > MAX_DEPTH:
            raise self._error(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        return node

    def _syntax_error(self, error: yaml.MarkedYAMLError, lines: list[str]) -> InputError:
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

    def _tag_error(self, tag: str, line: int) -> InputError:
        shown = quote(tag.replace(_CORE_TAG, "!!"))
        return self._error(line, f"the tag {shown} is not allowed here; write a plain value")

    def _error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")
