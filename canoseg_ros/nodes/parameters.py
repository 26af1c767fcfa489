"""Settings as ROS parameters: declared from their fields, checked by their own rules, and changeable live."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import fields, replace
from typing import Any, TypeVar, cast

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from canoseg_ros.errors import CanosegError
from canoseg_ros.settings import Settings

S = TypeVar("S", bound=Settings)

KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text (quote it)"}


def ros_value(value: Any) -> Any:
    """ROS cannot tell the type of an empty list, so an empty list of names is written `[""]`."""
    return (list(value) or [""]) if isinstance(value, tuple) else value


def _coerced(name: str, value: Any, default: Any) -> Any:
    """The value with its field's type. People write 45 for 45.0."""
    if isinstance(default, tuple):
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise CanosegError(f"{name} is {value!r}; it must be a list, such as {ros_value(default)}")
        return tuple(_coerced(f"an item of {name}", item, ros_value(default)[0]) for item in value if item != "")
    if type(value) is type(default) or (type(value), type(default)) == (int, float):
        return type(default)(value)
    raise CanosegError(f"{name} is {value!r}; it must be {KINDS[type(default)]}")


class Parameters:
    """A node's current settings: `parameters[SomeSettings]`. A change replaces the object, so any thread may read."""

    def __init__(self, node: Node, defaults: Sequence[Settings], fixed: Collection[str]) -> None:
        self._current = {type(settings): settings for settings in defaults}
        declared = {
            item.name: (item, getattr(settings, item.name)) for settings in defaults for item in fields(settings)
        }
        self._defaults = {name: default for name, (_, default) in declared.items()}
        given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        # Those of other nodes arrive here too when a file has a `/**` section, so only near misses are refused.
        self.ignored = sorted(name for name in given if name not in declared and not node.has_parameter(name))
        for name in self.ignored:
            for close in difflib.get_close_matches(name.lower(), declared, 1, cutoff=0.8):
                raise CanosegError(f"there is no parameter {name!r}; did you mean {close!r}?")
        self._apply(given)
        for name, (item, default) in declared.items():
            descriptor = ParameterDescriptor(
                description=item.metadata["doc"],
                additional_constraints=", ".join(item.metadata["choices"]),
                read_only=name in fixed,
                dynamic_typing=True,
            )
            if (limits := item.metadata["limits"]) and isinstance(default, float):
                descriptor.floating_point_range = [
                    FloatingPointRange(from_value=float(limits[0]), to_value=float(limits[1]))
                ]
            value = _coerced(name, given[name], default) if name in given else default
            node.declare_parameter(name, ros_value(value), descriptor, ignore_override=True)
        node.add_on_set_parameters_callback(self._on_set)

    def __getitem__(self, kind: type[S]) -> S:
        return cast(S, self._current[kind])

    def _apply(self, given: dict[str, Any]) -> None:
        values = {name: _coerced(name, given[name], self._defaults[name]) for name in given.keys() & self._defaults}
        self._current = {
            kind: replace(settings, **{item.name: values[item.name] for item in fields(kind) if item.name in values})
            for kind, settings in self._current.items()
        }

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self._apply({parameter.name: parameter.value for parameter in parameters})
        except CanosegError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
