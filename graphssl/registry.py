"""Components (graph constructors and methods): their options, and how names resolve to them."""

import dataclasses
import importlib
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np

from graphssl.errors import InputError, check_choice


@dataclass_transform(kw_only_default=True)
class Component:
    """Annotated class attributes become keyword options; `class Mine(Method, name="mine")` registers a name.

    A subclass checks its options in `__post_init__`.
    """

    kind: ClassVar[str]
    registry: ClassVar[dict[str, type]]
    name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        dataclasses.dataclass(cls, kw_only=True)
        cls.name = name or cls.__name__
        if name:
            cls.registry[name] = cls

    def __post_init__(self) -> None:
        pass

    @classmethod
    def option_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, as scikit-learn's `clone` and grid searches expect them."""
        return {name: getattr(self, name) for name in self.option_names()}

    def set_params(self, **options: Any) -> Self:
        vars(self).update(vars(self.create(type(self), self.get_params() | options)))
        return self

    def describe(self, without: tuple[str, ...] = ()) -> str:
        """The name, with k and any option that is not at its default."""
        options = []
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            value = getattr(self, field.name)
            is_plain = value is None or isinstance(value, str | int | float | np.number)
            if field.name not in without and (field.name == "k" or not is_plain or value != field.default):
                shown = (
                    value.describe() if isinstance(value, Component) else value if is_plain else type(value).__name__
                )
                options.append(f"{field.name}={shown}")
        return f"{self.name} ({', '.join(options)})" if options else self.name

    @classmethod
    def lookup(cls, spec: Any) -> type[Self]:
        """The class behind a registered name, "module:Class", a class or an instance."""
        if isinstance(spec, str) and ":" in spec:
            module, _, attribute = spec.partition(":")
            try:
                spec = getattr(importlib.import_module(module), attribute)
            except (ImportError, AttributeError, ValueError) as error:
                raise InputError(f"Cannot load the {cls.kind} {spec!r}: {error}.") from None
        elif isinstance(spec, str):
            check_choice(cls.kind, spec, cls.registry)
            spec = cls.registry[spec]
        found = spec if isinstance(spec, type) else type(spec)
        if not issubclass(found, cls):
            raise InputError(f"The {cls.kind} must be a name or a {cls.__name__}, not a {found.__name__}.")
        return found

    @classmethod
    def create(cls, spec: Any, options: dict[str, Any]) -> Self:
        """An instance from `spec`. An instance passes through, and then takes no further options."""
        found = cls.lookup(spec)
        for option in options:
            if option not in found.option_names():
                known = ", ".join(found.option_names()) or "none"
                raise InputError(f"{option} does not apply to the {cls.kind} {found.name}. Its options: {known}.")
            if isinstance(spec, cls):
                raise InputError(f"{option} is given twice: set it in {found.__name__}(...) only.")
        return spec if isinstance(spec, cls) else found(**options)
