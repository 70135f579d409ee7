"""Jinja's immutable sandbox, with the globals that chat templates expect and limits on size and time.

Jinja vets each attribute and each call in general terms, which takes most of a rendering's time. Nearly all
of them are a message's key, a loop's counter or a string's `strip`, whose verdict is known. The compiled code
and `Sandbox` answer those themselves, and leave the rest to Jinja.
"""

from __future__ import annotations

import functools
import json
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sized
from contextvars import ContextVar
from datetime import datetime
from types import BuiltinMethodType
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

MAX_TEXT_CHARS = 1 << 25  # of the output, and of any string or list on the way to it
MAX_RENDER_SECONDS = 5.0  # of CPU, for one conversation
MAX_NUMBER_BITS = 1 << 12
LIMITED = "hook limited"  # the filter that `template` puts on sums
_SHORT = 4096  # a text or list of up to this many items needs no check
_UNTIMED_SECONDS = 0.01

_SIZED = (str, list, tuple, bytes)
_DICT_ATTRIBUTES = frozenset(dir(dict))
_LOOP_COUNTERS = frozenset(["first", "last", "index", "index0", "revindex", "revindex0", "length"])
# These change nothing, and return no more than they were given.
_HARMLESS_METHODS: dict[type, frozenset[str]] = {
    str: frozenset(["startswith", "endswith", "strip", "lstrip", "rstrip", "split", "rsplit", "find"]),
    dict: frozenset(["get", "items", "keys", "values"]),
}

# By the id of a value that outlives a rendering: what `tojson` has made of it, for each set of arguments.
Printed = Mapping[int, dict[tuple[Any, ...], str]]


class Run:
    """The state of one rendering."""

    def __init__(self, now: datetime | None, unescaped: str, printed: Printed) -> None:
        self.now = now
        self.unescaped = unescaped  # characters that `tojson` must leave as they are
        self.printed = printed
        self.n_chars = 0
        self.max_chars = MAX_TEXT_CHARS
        self._n_buffered = 0
        self._n_ticks = 0
        self._timed_from = time.monotonic() + _UNTIMED_SECONDS
        self._deadline = 0.0

    def count_buffered(self, value: Any) -> None:
        """Count what a macro or block writes; nested ones write the same text several times."""
        self._n_buffered += len(value) if isinstance(value, str) else _printed_size(value)
        check_size(self._n_buffered // 8)

    def tick(self, weight: int = 1) -> None:
        """Count some work. Reading the CPU clock is a system call, so a short rendering never does."""
        self._n_ticks += weight
        if self._n_ticks >= 16:
            self._n_ticks = 0
            if time.monotonic() < self._timed_from:
                return
            self._deadline = self._deadline or time.thread_time() + MAX_RENDER_SECONDS
            if time.thread_time() > self._deadline:
                raise jinja2.TemplateError(f"it ran for more than {MAX_RENDER_SECONDS:g} seconds")


RUN: ContextVar[Run] = ContextVar("RUN")


def check_size(n_items: int) -> None:
    if n_items > MAX_TEXT_CHARS:
        raise jinja2.TemplateError(f"it makes a text or list of more than {MAX_TEXT_CHARS:,} items")


def limited(value: Any) -> Any:
    """Pass on a value that a template has built, unless it is too large."""
    if isinstance(value, _SIZED) and len(value) > _SHORT:
        check_size(len(value))
        if (run := RUN.get(None)) is not None:  # Jinja works constants out while it compiles.
            run.tick(len(value) // _SHORT)
    return value


def _printed_size(value: Any) -> int:
    """Bound the text that a value prints as. A list can hold one large item many times over."""
    size, pending = 0, [value]
    while pending and size <= MAX_TEXT_CHARS:
        item = pending.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, dict):
            size += 16 * len(item)
            pending += item
            pending += item.values()
        elif isinstance(item, (list, tuple)):
            size += 8 * len(item)
            pending += item
    return size


def _check_growth(name: str, subject: Any, arguments: list[Any]) -> None:
    """Refuse a filter or method whose result would be too large, before it takes the memory."""
    numbers = [abs(argument) for argument in arguments if isinstance(argument, int)]
    texts = [argument for argument in arguments if isinstance(argument, str)]
    longest = max(map(len, texts), default=0)
    if name == "join":
        is_method = isinstance(subject, str) and arguments and not texts
        gap, items = (len(subject), arguments[0]) if is_method else (longest, subject)
        check_size(gap * len(items) + _printed_size(items) if isinstance(items, Sized) else 0)
    elif name == "replace":
        check_size(str(subject).count(texts[0]) * len(texts[1]) if len(texts) > 1 else 0)
    elif name in ("wordwrap", "translate"):
        check_size(len(str(subject)) * _printed_size(arguments) // 8)
    elif name in ("indent", "expandtabs"):
        check_size((1 + len(re.findall("[\t\n]", str(subject)))) * max([longest, *numbers]))
    elif name in ("format", "format_map"):
        check_size(_formatted_size(str(subject), arguments))
    else:
        check_size(sum(numbers) + (_printed_size(subject) if name == "string" else 0))


def _formatted_size(pattern: str, arguments: list[Any]) -> int:
    fields = re.findall(r"%(?:\(\w*\))?([-+ #*.\d]*)|\{[^{}:]*:?([^}]*)", pattern)
    specs = " ".join(percent + brace for percent, brace in fields)
    widths = re.findall(r"\d+", specs)
    if "*" in specs or "{" in specs:  # A width comes from the arguments.
        widths += re.findall(r"\d+", str(arguments))
    return sum(int(width.lstrip("0")[:12] or 0) for width in widths) + len(fields) * _printed_size(arguments)


_GROWING = frozenset(
    ["batch", "center", "expandtabs", "format", "format_map", "indent", "join", "ljust", "replace", "rjust",
     "slice", "string", "to_bytes", "translate", "wordwrap", "zfill"]
)  # fmt: skip


def _guard_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    n_passed = int(hasattr(function, "jinja_pass_arg"))  # a context or environment comes before the subject

    @functools.wraps(function)
    def guarded(*arguments: Any, **named: Any) -> Any:
        subject, *rest = arguments[n_passed:]
        if isinstance(subject, Iterator):
            subject = list(subject)
        _check_growth(name, subject, [*rest, *named.values()])
        return limited(function(*arguments[:n_passed], subject, *rest, **named))

    return guarded


class _Shortcuts(CodeGenerator):
    """Writes the usual case of a look-up or a size check into the template's code, to spare a call."""

    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        otherwise = f"environment.getattr(it, {node.attr!r})"
        if node.attr in _LOOP_COUNTERS:
            self._either(f"it.{node.attr}", node.node, "is LoopContext", otherwise, frame)
        elif node.attr in _DICT_ATTRIBUTES:
            super().visit_Getattr(node, frame)
        else:
            self._either(
                f"it[{node.attr!r}]", node.node, f"is dict and {node.attr!r} in it", otherwise, frame
            )

    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Const) and type(key := node.arg.value) is str:
            otherwise = f"environment.getitem(it, {key!r})"
            self._either(f"it[{key!r}]", node.node, f"is dict and {key!r} in it", otherwise, frame)
        else:
            super().visit_Getitem(node, frame)

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        if node.name == LIMITED and node.node is not None:
            otherwise = f"{self.filters[LIMITED]}(it)"
            self._either("it", node.node, f"is str and len(it) <= {_SHORT}", otherwise, frame)
        else:
            super().visit_Filter(node, frame)

    def _either(self, usual: str, subject: nodes.Node, test: str, otherwise: str, frame: Frame) -> None:
        self.write(f"({usual} if type(it := ")
        self.visit(subject, frame)
        self.write(f") {test} else {otherwise})")


class Sandbox(ImmutableSandboxedEnvironment):
    """The environment of `transformers`, with limits on a template's memory and time."""

    code_generator_class = _Shortcuts
    intercepted_binops = frozenset(["*", "**", "%"])

    def __init__(self, *extensions: Any) -> None:
        super().__init__(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", *extensions]
        )
        self.filters.update({"tojson": _to_json, LIMITED: limited})
        for name in _GROWING & self.filters.keys():
            self.filters[name] = _guard_filter(name, self.filters[name])
        del self.globals["lipsum"]
        self.globals.update(raise_exception=_raise_exception, strftime_now=_strftime_now)

    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if attribute in _HARMLESS_METHODS.get(kind, ()):
            return getattr(obj, attribute)
        if kind is Namespace and attribute[0] != "_":
            value = getattr(obj, attribute, None)
            if type(value) in (bool, int, str):
                return value
        return super().getattr(obj, attribute)

    def call(self, context: Any, function: Any, /, *arguments: Any, **named: Any) -> Any:
        if type(function) is BuiltinMethodType or function is Namespace:
            named.pop("_loop_vars", None)  # Jinja passes these for functions that take the context.
            named.pop("_block_vars", None)
            if function is Namespace:
                return Namespace(*arguments, **named)
            subject: Any = function.__self__  # type: ignore[union-attr]
            if function.__name__ in _HARMLESS_METHODS.get(type(subject), ()) and len(subject) <= _SHORT:
                return function(*arguments, **named)
        RUN.get().tick()
        method = getattr(function, "__wrapped__", function)  # The sandbox wraps str.format.
        name, subject = getattr(method, "__name__", None), getattr(method, "__self__", None)
        if name in _GROWING and isinstance(subject, str | bytes | int):
            _check_growth(name, subject, [*arguments, *named.values()])
        return limited(super().call(context, function, *arguments, **named))

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            n_bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if n_bits > MAX_NUMBER_BITS:
                raise jinja2.TemplateError(f"it makes a number of more than {MAX_NUMBER_BITS:,} bits")
        elif operator == "%":
            _check_growth("format", left, list(right) if isinstance(right, tuple) else [right])
        elif operator == "*" and isinstance(left, int) != isinstance(right, int):
            count, items = (left, right) if isinstance(left, int) else (right, left)
            check_size(count * _printed_size(items))
        return limited(self.binop_table[operator](left, right))


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _strftime_now(format: str) -> str:
    return (RUN.get().now or datetime.now()).strftime(format)


@functools.lru_cache(maxsize=16, typed=True)
def _json_encoder(ensure_ascii: bool, indent: Any, separators: Any, sort_keys: bool) -> json.JSONEncoder:
    return json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


@jinja2.pass_context  # so that Jinja does not call it while compiling
def _to_json(
    context: Any,
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Unlike Jinja's own, this keeps non-ASCII text and the order of keys, and escapes no HTML."""
    run = RUN.get()
    known = run.printed.get(id(value), {})
    style = ensure_ascii, indent, separators and tuple(separators), sort_keys, run.unescaped
    if style in known:
        return limited(known[style])  # type: ignore[no-any-return]
    spacing = (indent if isinstance(indent, int) else len(indent or "")) + len("".join(separators or ""))
    check_size(_printed_size(value) * max(1, spacing // 8))
    text = _json_encoder(*style[:4]).encode(value)
    for character in run.unescaped if ensure_ascii else "":
        text = text.replace(json.dumps(character)[1:-1], character)
    if len(known) < 2:
        known[style] = text
    return limited(text)  # type: ignore[no-any-return]
