import copy
import dataclasses
import inspect
import pickle

import pytest

from fasttok._base.frozen import frozen


@frozen(slots=True)
class Slotted:
    size: int
    tags: tuple = dataclasses.field(default_factory=tuple, compare=False, repr=False)
    name: str = dataclasses.field(default="x", kw_only=True)

    def __post_init__(self):
        if self.size < 0:
            raise ValueError("negative")


@frozen()
class Plain:
    size: int = 1


@frozen()
class Derived(Plain):
    name: str = "x"


@pytest.mark.parametrize("cls", [Slotted, Plain, Derived])
def test_an_instance_is_an_immutable_value(cls):
    value = cls(2)
    assert {value} == {cls(size=2), pickle.loads(pickle.dumps(value)), copy.deepcopy(value)}
    assert value != dataclasses.replace(value, size=3) == cls(3)
    for change in [
        lambda: setattr(value, "size", 3),
        lambda: setattr(value, "other", 3),
        lambda: delattr(value, "size"),
    ]:
        with pytest.raises(dataclasses.FrozenInstanceError):
            change()


def test_the_options_of_fields_hold():
    assert list(inspect.signature(Derived).parameters) == ["size", "name"]
    assert Slotted(1, ("a",)) == Slotted(1) != Plain(1)
    assert repr(Slotted(1, name="y")) == "Slotted(size=1, name='y')"
    with pytest.raises(TypeError, match="positional"):
        Slotted(1, (), "y")
    with pytest.raises(ValueError, match="negative"):
        Slotted(-1)
