"""Rendering a chat template, with a record of which message each stretch of the output came from.

The record comes from hooks put into the template's loops. They write nothing, so the text is the same.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

from fasttok._chat.sandbox import RUN, Printed, Run, Sandbox, check_size

MAX_TEMPLATE_CHARS = 1 << 18

Message = dict[str, Any]
Span = tuple[int, int]


class Rendering(NamedTuple):
    text: str
    # Message number -> what was written while a loop was at that message; nothing empty.
    turns: dict[int, list[Span]]
    generation_blocks: list[tuple[int | None, Span]]  # each with the message that a loop was at


class _Recorder(Run):
    def __init__(
        self, messages: Sequence[Message], now: datetime | None, unescaped: str, printed: Printed
    ) -> None:
        super().__init__(now, unescaped, printed)
        self.numbers = {id(message): number for number, message in enumerate(messages)}
        self.current: int | None = None  # the number of the message that a loop is at
        self.owners: dict[int, int | None] = {0: None}  # the same for the loop at each depth
        self.since = 0  # where the output stood when a loop last moved
        self.turns: dict[int, list[Span]] = {}
        self.blocks: list[tuple[int | None, int, str]] = []


def _recorder() -> _Recorder:
    return RUN.get()  # type: ignore[return-value]


@jinja2.pass_context  # so that Jinja does not call it while compiling
def _on_loop(context: Any, items: Sequence[Any], depth: int) -> None:
    """Note that the loop at `depth` has moved on to `items`, or without any that it has ended."""
    run: _Recorder = RUN.get()  # type: ignore[assignment]
    run.tick()
    if not depth:
        return
    if run.n_chars > run.since:
        start, run.since = run.since, run.n_chars
        if run.current is not None:
            spans = run.turns.setdefault(run.current, [])
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, run.since))
    owner = run.owners.get(depth - 1)
    for item in items:
        owner = run.numbers.get(id(item), owner)
    run.owners[depth] = run.current = owner


class _Generation(Extension):
    """``{% generation %}``: the template's own mark around what the assistant writes."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_record"), [], [], body).set_lineno(line)

    def _record(self, caller: Any) -> str:
        text: str = caller()
        run = _recorder()
        run.blocks.append((run.current, run.n_chars, text))
        return text


class _Hooks(NodeTransformer):
    """Put a hook at the start of each loop body and after each loop, and a size check on ``~`` and ``+``."""

    def __init__(self) -> None:
        self._depth = 0
        self._is_buffered = False  # output goes to a string, so its final position is not yet known

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        was_buffered = self._is_buffered
        self._is_buffered |= isinstance(
            node, nodes.Macro | nodes.CallBlock | nodes.FilterBlock | nodes.AssignBlock
        )
        self._is_buffered |= isinstance(node, nodes.For) and node.recursive
        super().generic_visit(node)
        if self._is_buffered and isinstance(node, nodes.Output):
            node.nodes = [_apply("buffered", child) for child in node.nodes]
        self._is_buffered = was_buffered
        return _apply("limited", node) if isinstance(node, nodes.Concat) else node

    def visit_Add(self, total: nodes.Add, is_operand: bool = False) -> nodes.Expr:
        """A constant adds little, so the middle of ``a + '\\n' + b`` can wait for the check at its end."""
        is_small = isinstance(total.left, nodes.Const) or isinstance(total.right, nodes.Const)
        total.left = (
            self.visit_Add(total.left, True) if isinstance(total.left, nodes.Add) else self.visit(total.left)
        )
        total.right = self.visit(total.right)
        return total if is_operand and is_small else _apply("limited", total)

    def visit_For(self, loop: nodes.For) -> list[nodes.Node]:
        targets = [loop.target] if isinstance(loop.target, nodes.Name) else loop.target.find_all(nodes.Name)
        items: list[nodes.Expr] = [nodes.Name(target.name, "load") for target in targets]
        items += _indexed_by(loop)
        self._depth += 1
        writes = any(loop.find_all((nodes.Output, nodes.CallBlock, nodes.FilterBlock, nodes.Block)))
        depth = self._depth if writes and not (self._is_buffered or loop.recursive) else 0  # 0 only ticks
        self.generic_visit(loop)
        self._depth -= 1
        loop.body.insert(0, nodes.ExprStmt(_apply("loop", nodes.List(items), nodes.Const(depth))))
        return [loop, nodes.ExprStmt(_apply("loop", nodes.Const(()), nodes.Const(depth)))]


def _indexed_by(loop: nodes.For) -> list[nodes.Expr]:
    """Find ``messages[i]`` in a loop over ``i``; the result gives None where there is no such item."""
    if not isinstance(loop.target, nodes.Name):
        return []
    index = nodes.Name(loop.target.name, "load")
    for item in loop.find_all(nodes.Getitem):
        if item.arg == index and isinstance(item.node, nodes.Name):
            return [_apply("item", nodes.Name(item.node.name, "load"), index)]
    return []


def _item(items: Any, index: Any) -> Any:
    return (
        items[index]
        if isinstance(items, list) and isinstance(index, int) and 0 <= index < len(items)
        else None
    )


@jinja2.pass_context
def _on_buffered(context: Any, value: Any) -> Any:
    _recorder().count_buffered(value)
    return value


def _apply(hook: str, value: Any, *arguments: nodes.Expr) -> nodes.Filter:
    # The space keeps the hooks' names apart from any that a template can write.
    return nodes.Filter(value, f"hook {hook}", list(arguments), [], None, None)


@functools.cache
def _environment() -> Sandbox:
    environment = Sandbox(_Generation)
    hooks = {"loop": _on_loop, "item": _item, "buffered": _on_buffered}
    environment.filters.update({f"hook {name}": hook for name, hook in hooks.items()})
    return environment


class ChatTemplate:
    """A compiled template. It keeps no state, so threads share one."""

    def __init__(self, source: str) -> None:
        if len(source) > MAX_TEMPLATE_CHARS:
            raise ValueError(
                f"the chat template has {len(source):,} characters; the limit is {MAX_TEMPLATE_CHARS:,}"
            )
        self.source = source
        environment = _environment()
        try:
            tree = environment.parse(source)
            literals = [node.data for node in tree.find_all(nodes.TemplateData)]
            literals += [node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str)]
            self.literal_text = "\0".join(literals)
            self.marks_generation = any(tree.find_all(nodes.ExtensionAttribute))
            self.names = {name.name for name in tree.find_all(nodes.Name)}
            # What it may look up in a message, or compare a role or a part's type with.
            self.words = {node.attr for node in tree.find_all(nodes.Getattr)}.union(literals)
            filters = {node.name for node in tree.find_all(nodes.Filter)}
            self.replaces_text = "replace" in self.words | filters
            self.has_fixed_prompt = _has_fixed_prompt(tree)
            self._compiled = environment.from_string(
                _Hooks().visit(tree).set_lineno(1).set_environment(environment)
            )
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"the chat template is broken at line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError) as error:
            raise ValueError(f"the chat template cannot be compiled: {error}") from None
        self._compiled.globals = dict(
            self._compiled.globals
        )  # A ChainMap is slow to copy for each rendering.

    def render(
        self,
        messages: Sequence[Message],
        variables: Mapping[str, Any],
        now: datetime | None,
        unescaped: str,
        printed: Printed,
    ) -> Rendering:
        """Render one conversation. Whatever goes wrong inside the template becomes a `TemplateFailure`."""
        run = _Recorder(messages, now, unescaped, printed)
        context = self._compiled.new_context(
            {**self._compiled.globals, **variables, "messages": messages}, shared=True
        )
        outputs = []
        outer = RUN.set(run)
        try:
            for output in self._compiled.root_render_func(context):
                run.n_chars += len(output)
                if run.n_chars > run.max_chars:
                    check_size(run.n_chars)
                outputs.append(output)
        except Exception as error:
            raise TemplateFailure(f"the chat template failed: {_explain(error, messages, run)}") from error
        finally:
            RUN.reset(outer)
        text = "".join(outputs)
        return Rendering(text, run.turns, _locate(run.blocks, text))


def _has_fixed_prompt(tree: nodes.Template) -> bool:
    """Tell whether the generation prompt is sure not to depend on what the messages or tools say."""
    derived = {"messages", "tools"}  # with every name that may hold something made of them
    for statement in tree.body:
        names: list[Any] = [statement, *statement.find_all((nodes.Name, nodes.NSRef, nodes.Macro))]
        names = [node for node in names if hasattr(node, "name")]
        used = {node.name for node in names}
        stored = {node.name for node in names if getattr(node, "ctx", "store") == "store"}
        is_derived = bool(used & derived) or any(isinstance(node, nodes.Macro) for node in names)
        if "add_generation_prompt" in used and (is_derived or stored - {"add_generation_prompt"}):
            return False
        if is_derived:
            derived |= stored
    return True


class TemplateFailure(jinja2.TemplateError, ValueError):
    """Also a TemplateError, which code written for `transformers` catches."""


def _explain(error: Exception, messages: Sequence[Message], run: _Recorder) -> str:
    """Name the message that lacks its content, which Jinja calls a "dict object"."""
    if isinstance(error, jinja2.UndefinedError) and "has no attribute 'content'" in str(error):
        lacking = [number for number, message in enumerate(messages) if "content" not in message]
        if lacking:  # An earlier one may be a tool call, which needs none.
            number = run.current if run.current in lacking else lacking[0]
            return f"the 'content' of message {number} is null or missing"
    return str(error) or type(error).__name__


def _locate(blocks: list[tuple[int | None, int, str]], text: str) -> list[tuple[int | None, Span]]:
    """A block inside a macro reaches the output later than it runs, so search from where the output stood."""
    spans = []
    end = 0
    for number, earliest, block in blocks:
        start = text.find(block, max(earliest, end))
        if block and start >= 0:
            end = start + len(block)
            spans.append((number, (start, end)))
    return spans


@functools.lru_cache(maxsize=32)
def compile_template(source: str) -> ChatTemplate:
    return ChatTemplate(source)
