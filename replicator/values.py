"""What the engine needs of a dataclass. Importing that module and building its classes is a twentieth of a run."""

from typing import Any, Self, dataclass_transform


@dataclass_transform()
class Value:
    """Annotated names are fields. Each instance has its own copy of a default list, set or dict."""

    def __init__(self, *values: Any, **named: Any) -> None:
        kind = type(self)
        named |= zip(list(kind.__annotations__)[: len(values)], values, strict=True)
        for name in kind.__annotations__:
            if name in named:
                value = named.pop(name)
            elif isinstance(value := getattr(kind, name), list | set | dict):
                value = value.copy()
            setattr(self, name, value)
        if named:
            raise TypeError(f"{kind.__name__} has no field {next(iter(named))}")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def but(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)
