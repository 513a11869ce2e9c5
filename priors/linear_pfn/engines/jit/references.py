"""Named tuples that compiled code passes by address.

numba passes one by value, and counts a reference to each of its arrays in every call. With dozens
of arrays, that takes most of the time, both to compile a function and to run it. Python holds an
entry's arguments until it returns, so nothing need count references to those.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.target


@intrinsic
def by_reference(typing_context: Any, arguments: Any) -> Any:
    """The same arguments, with the address of each named tuple in its place."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        copy = cgutils.alloca_once_value(builder, values[0])
        items = [_item(context, builder, copy, *own) for own in enumerate(arguments)]
        return context.make_tuple(builder, signature.return_type, items)

    return types.Tuple([*map(_borrowed, arguments)])(arguments), lower


@register_model(Reference)
class _Address(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        fields = manager.lookup(reference.target).get_value_type()
        super().__init__(manager, reference, fields.as_pointer())


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:  # type: ignore[override]
        fields = dict(zip(reference.target.fields, reference.target, strict=True))
        return _borrowed(fields.get(name))


@lower_getattr_generic(Reference)
def _field(context: Any, builder: Any, reference: Reference, address: Any, name: str) -> Any:
    place = reference.target.fields.index(name)
    return _item(context, builder, address, place, reference.target[place])


def _borrowed(kind: Any) -> Any:
    return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


def _item(context: Any, builder: Any, address: Any, place: int, kind: Any) -> Any:
    """Of the tuple at this address. An array has no owner, so counting it compiles to nothing."""
    address = cgutils.gep_inbounds(builder, address, 0, place)
    if isinstance(kind, types.BaseNamedTuple):
        return address
    value = builder.load(address)
    if isinstance(kind, types.Array):
        owner = context.data_model_manager[kind].get_field_position("meminfo")
        value = builder.insert_value(value, value.type.elements[owner](None), owner)
    context.nrt.incref(builder, kind, value)
    return value
