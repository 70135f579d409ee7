"""The public surface as text. Run this file to record additions in compatibility/surface.txt."""

import argparse
import ast
import importlib
import inspect
import json
import pkgutil
import sys
from pathlib import Path

import fasttok
from fasttok._cli import build_parser
from fasttok._formats.pretrained import load
from fasttok._model_inputs.options import read_options
from fasttok._recipes import models as recipes

SNAPSHOT = Path(__file__).parents[1] / "compatibility" / "surface.txt"
PROTOCOLS = {"__call__", "__contains__", "__getitem__", "__iter__", "__len__"}
# Users receive these, and may read them; how they are constructed is private.
RESULTS = {"Corpus", "CorpusSummary", "Encoding", "DecodeStream"}


def current_surface():
    """Map each public name or flag to its details: a signature, a flag's settings as JSON, or nothing."""
    stream = type(fasttok.Tokenizer.from_pretrained("bytes").decode_stream())
    entries = [*_module_entries(fasttok), *_class_entries("DecodeStream", stream), *_flag_entries()]
    return dict(sorted([*entries, *_option_entries()]))


def recorded_surface():
    return dict(line.partition("\t")[::2] for line in SNAPSHOT.read_text(encoding="utf-8").splitlines())


def _module_entries(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        if path == "fasttok.compat":  # What each of these holds is for its own library to say.
            yield from (
                (f"{path}.{found.name}", "") for found in pkgutil.iter_modules(value.__path__) if found.ispkg
            )
        elif inspect.ismodule(value):
            yield from _module_entries(importlib.import_module(path))
        elif inspect.isclass(value):
            yield from _class_entries(path, value)
        else:
            yield path, _signature(value)


def _class_entries(path, cls):
    is_result = cls.__name__ in RESULTS or path.startswith(("fasttok.analysis.", "fasttok.errors."))
    yield path, "" if is_result or inspect.isabstract(cls) else _signature(cls)
    names = set()
    for base in cls.__mro__[:-1]:
        module = sys.modules.get(".".join(base.__module__.split(".")[:2]))
        is_ours = base.__module__.startswith("fasttok")
        if base is not cls and (
            base.__module__ == "builtins" or base.__name__ in getattr(module, "__all__", ())
        ):
            yield f"{path} is a {base.__name__}", ""
        if is_ours:
            names |= {*vars(base), *inspect.get_annotations(base)}
    for name in names:
        if name in PROTOCOLS or not name.startswith("_"):
            member = getattr(cls, name, None)
            has_signature = (
                inspect.isroutine(member) and callable(member) and name not in PROTOCOLS - {"__call__"}
            )
            yield f"{path}.{name}", _signature(member) if has_signature else ""


def _option_entries():
    """Spell out the keywords that public functions take as ``**options``."""
    yield "fasttok.Tokenizer.from_pretrained options", _signature(load)
    yield (
        "fasttok.Tokenizer.__call__ options",
        _signature(read_options, without=("config", "pad_id", "unknown")),
    )
    for model in recipes.MODELS:
        options = _signature(recipes._maker(model), without=("vocab_size", "show_progress"))
        yield f"fasttok.train options for {model}", options


def _signature(function, without=("self",)):
    signature = inspect.signature(function)
    parameters = [
        parameter.replace(annotation=parameter.empty, default=_plain(parameter.default))
        for parameter in signature.parameters.values()
        if parameter.name not in without and not parameter.name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


def _plain(default):
    is_plain = default is inspect.Parameter.empty or isinstance(default, str | int | float | tuple | None)
    return default if is_plain else ...


def _flag_entries():
    (commands,) = (action.choices for action in build_parser()._actions if action.dest == "command")
    for command, parser in commands.items():
        positionals = [action for action in parser._actions if not action.option_strings]
        for action in parser._actions:
            settings = {
                "nargs": action.nargs,
                "default": None if action.default is argparse.SUPPRESS else action.default,
                "choices": action.choices and sorted(action.choices),
                "required": (action.required and action.nargs not in ("?", "*")) or None,
            }
            details = json.dumps({key: value for key, value in settings.items() if value is not None})
            for flag in action.option_strings or [f"argument {positionals.index(action) + 1}"]:
                yield f"fasttok {command} {flag}", details


def _parameters(signature):
    """Return the positional names in order, and each parameter's default, or None if it has none."""
    arguments = ast.parse(f"def f{signature}: pass").body[0].args
    positional = [argument.arg for argument in arguments.posonlyargs + arguments.args]
    padded = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    names = positional + [argument.arg for argument in arguments.kwonlyargs]
    defaults = {
        name: default and ast.unparse(default)
        for name, default in zip(names, padded + arguments.kw_defaults, strict=True)
    }
    catch_alls = {"*": arguments.vararg, "**": arguments.kwarg}
    return positional, defaults | {stars: "" for stars, argument in catch_alls.items() if argument}


def is_compatible(old, new):
    """Tell whether every use that the details `old` allow means the same under `new`."""
    if not old or old[:1] != new[:1]:
        return old == new
    if old.startswith("{"):
        old, new = json.loads(old), json.loads(new)
        old_choices, new_choices = old.pop("choices", None), new.pop("choices", None)
        keeps_choices = new_choices is None or (old_choices is not None and {*old_choices} <= {*new_choices})
        was_required, is_required = old.pop("required", False), new.pop("required", False)
        return keeps_choices and is_required <= was_required and old == new
    (old_order, old), (new_order, new) = _parameters(old), _parameters(new)
    return (
        new_order[: len(old_order)] == old_order
        and all(name in new and default in (None, new[name]) for name, default in old.items())
        and all(default is not None for name, default in new.items() if name not in old)
    )


def breaks(old, new):
    """List what would stop working, or change its meaning, from one surface to the next."""
    found = [f"{name} is gone" for name in old if name not in new]
    for name, details in new.items():
        if name in old and not is_compatible(old[name], details):
            found.append(f"{name} was {old[name]}, and is {details}")
        elif name not in old and '"required"' in details and f"fasttok {name.split()[1]} -h" in old:
            found.append(f"{name} is new and required")
    return found


if __name__ == "__main__":
    surface = current_surface()
    if SNAPSHOT.exists() and (broken := breaks(recorded_surface(), surface)):
        sys.exit("\n".join(["Not recorded, because users' code would break:", *broken]))
    lines = (f"{name}\t{details}".rstrip() + "\n" for name, details in surface.items())
    SNAPSHOT.write_text("".join(lines), encoding="utf-8", newline="\n")
