"""What each element of a schema may hold: its text, its attributes and its children."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

from xmlschema import XMLSchemaBase, XsdAttribute, XsdComponent, XsdElement, XsdType
from xmlschema.validators import XsdAnyElement, XsdComplexType, XsdGroup, XsdSimpleType

from tamis._xsd.values import TEXT, XS, common_type, value_type

#: Its column, namespace and local name, and the type of its value.
Attribute = tuple[str, str, str, str]
#: Its column, namespace and local name, the index of its type, and whether it is a list.
Child = tuple[str, str, str, int, bool]
#: The type of its text if it has any, its attributes, its children, and whether it takes other
#: elements and other attributes.
ElementType = tuple[str | None, list[Attribute], list[Child], bool, bool]

#: The schema's types among which an element may choose, and whether it does so with `xsi:type`.
_Choices = tuple[tuple[XsdType, ...], bool]
_Component = TypeVar("_Component", bound=XsdComponent)

_XSI_TYPE: Attribute = ("xsi:type", "http://www.w3.org/2001/XMLSchema-instance", "type", TEXT)
#: A count of occurrences that stands for any above one.
_MANY = 2


def global_elements(schema: XMLSchemaBase) -> list[XsdElement]:
    """Those that may be a document's root. The elements of XSD itself are always loaded too."""
    elements = schema.maps.elements.values()
    return [each for each in elements if not (each.abstract or each.name.startswith(XS))]


def element_types(schema: XMLSchemaBase) -> list[ElementType]:
    """The document's type, and then each type that can be reached from it, once."""
    return _Translation(schema).element_types()


class _Content:
    """The children that a part of a content model allows, by their names with namespaces."""

    def __init__(self) -> None:
        self.declarations: dict[str, dict[XsdElement, None]] = defaultdict(dict)
        #: How often each may occur.
        self.most: Counter[str] = Counter()
        self.takes_others = False

    @classmethod
    def one_of(cls, elements: Iterable[XsdElement]) -> _Content:
        content = cls()
        for element in elements:
            content.declarations[element.name][element] = None
            content.most[element.name] = 1
        return content

    def add(self, part: _Content, *, is_alternative: bool, times: int = 1) -> None:
        self.takes_others |= part.takes_others
        for name, declarations in part.declarations.items():
            self.declarations[name] |= declarations
            before, more = self.most[name], part.most[name] * times
            self.most[name] = min(max(before, more) if is_alternative else before + more, _MANY)


class _Translation:
    def __init__(self, schema: XMLSchemaBase) -> None:
        self._schema = schema
        documents = itertools.chain.from_iterable(schema.maps.namespaces.values())
        nodes = itertools.chain.from_iterable(document.root.iter() for document in documents)
        self._positions = {node: position for position, node in enumerate(nodes)}
        self._derived: dict[XsdType, list[XsdComplexType]] = defaultdict(list)
        for each in self._in_order(schema.maps.types.values()):
            if isinstance(each, XsdComplexType) and not each.abstract:
                for base in _bases(each):
                    self._derived[base].append(each)
        self._contents: dict[XsdGroup, _Content] = {}
        self._indexes: dict[_Choices, int] = {}
        #: The keys of `_indexes`, as a list that may grow while it is read.
        self._reached: list[_Choices] = []

    def element_types(self) -> list[ElementType]:
        roots = _Content.one_of(self._in_order(global_elements(self._schema)))
        document: ElementType = (None, [], self._children(roots), False, False)
        return [document, *(self._element_type(*choices) for choices in self._reached)]

    def _in_order(self, components: Iterable[_Component]) -> list[_Component]:
        """As they are written. xmlschema keeps some in sets, whose order differs between runs."""
        return sorted(components, key=lambda each: self._positions.get(each.elem, -1))

    def _element_type(self, types: tuple[XsdType, ...], has_xsi_type: bool) -> ElementType:
        """All that any of the types allows."""
        texts: list[str] = []
        attribute_types: dict[str, list[str]] = defaultdict(list)
        content = _Content()
        takes_other_attributes = False
        for each in types:
            if text := _text_type(each):
                texts.append(text)
            if not isinstance(each, XsdComplexType):
                continue
            for attribute in each.attributes.values():
                if not isinstance(attribute, XsdAttribute):
                    # A restriction keeps its base's wildcard, but with no namespace left in it.
                    takes_other_attributes |= bool(attribute.namespace or attribute.not_namespace)
                elif attribute.use != "prohibited":
                    attribute_types[attribute.name].append(value_type(attribute.type))
            if isinstance(each.content, XsdGroup):
                alone = self._content_of_all([each.content], is_choice=False)
                content.add(alone, is_alternative=True)
            if each.open_content is not None and each.open_content.mode != "none":
                content.takes_others = True

        attributes = [
            (*names, common_type(attribute_types[name]))
            for name, names in _column_names(attribute_types).items()
        ]
        if not (
            texts or attributes or has_xsi_type or content.declarations or content.takes_others
        ):
            # All that an empty element says is that it is there, which "" tells from null.
            texts.append(TEXT)
        return (
            common_type(texts) if texts else None,
            [_XSI_TYPE, *attributes] if has_xsi_type else attributes,
            self._children(content),
            content.takes_others,
            takes_other_attributes,
        )

    def _content_of_all(
        self, particles: Iterable[XsdGroup | XsdElement | XsdAnyElement], *, is_choice: bool
    ) -> _Content:
        content = _Content()
        for particle in particles:
            times = _MANY if particle.max_occurs is None else particle.max_occurs
            if times:
                content.add(self._content_of(particle), is_alternative=is_choice, times=times)
        return content

    def _content_of(self, particle: XsdGroup | XsdElement | XsdAnyElement) -> _Content:
        """That of one occurrence."""
        if isinstance(particle, XsdElement):
            elements = [particle, *self._in_order(particle.iter_substitutes())]
            return _Content.one_of(each for each in elements if not each.abstract)
        if isinstance(particle, XsdGroup):
            if particle not in self._contents:
                is_choice = particle.model == "choice"
                self._contents[particle] = self._content_of_all(particle, is_choice=is_choice)
            return self._contents[particle]
        wildcard = _Content()
        wildcard.takes_others = True
        return wildcard

    def _children(self, content: _Content) -> list[Child]:
        return [
            (*names, self._index_of(content.declarations[name]), content.most[name] > 1)
            for name, names in _column_names(content.declarations).items()
        ]

    def _index_of(self, declarations: Iterable[XsdElement]) -> int:
        """Of the type for the declarations of one name. A new type is translated later."""
        types: list[XsdType] = []
        has_xsi_type = False
        for element in declarations:
            # XSD 1.1 may choose a type by the element's attributes.
            alternatives = [each.type for each in element.alternatives]
            for declared in (element.type, *alternatives):
                derived = [
                    each for each in self._derived.get(declared, ()) if not each.is_blocked(element)
                ]
                has_xsi_type |= bool(derived)
                types += derived if derived and declared.abstract else [declared, *derived]
        choices = (tuple(dict.fromkeys(types)), has_xsi_type)
        if choices not in self._indexes:
            self._reached.append(choices)
            self._indexes[choices] = len(self._reached)
        return self._indexes[choices]


def _bases(derived: XsdComplexType) -> Iterator[XsdComplexType]:
    """The types in whose place `xsi:type` may choose this one, and which gain its members.

    Simple types and xs:anyType are left out. So much derives from them that every plain string
    would become a struct.
    """
    base = derived.base_type
    while isinstance(base, XsdComplexType) and base.name != f"{XS}anyType":
        yield base
        base = base.base_type


def _text_type(of: XsdType) -> str | None:
    content = of.content if isinstance(of, XsdComplexType) else of
    if isinstance(content, XsdSimpleType):
        return value_type(content)
    return TEXT if isinstance(of, XsdComplexType) and of.mixed else None


def _column_names(names: Iterable[str]) -> dict[str, tuple[str, str, str]]:
    """The column, namespace and local name for each `{namespace}name`. A namesake gets a number."""
    parts = {name: name.removeprefix("{").rpartition("}") for name in names}
    local_names = {local for _, _, local in parts.values()}
    taken: set[str] = set()
    columns = {}
    for name, (namespace, _, local) in parts.items():
        column, numbers = local, itertools.count(1)
        while column in taken or (column != local and column in local_names):
            column = f"{local}.{next(numbers)}"
        taken.add(column)
        columns[name] = (column, namespace, local)
    return columns
