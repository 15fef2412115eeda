"""Small schemas, written without their boilerplate."""

XS = 'xmlns:xs="http://www.w3.org/2001/XMLSchema"'
XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'


def schema(body, namespace=None, more=""):
    own = f'targetNamespace="{namespace}" xmlns="{namespace}" elementFormDefault="qualified"'
    return f"<xs:schema {XS} {own if namespace else ''} {more}>{body}</xs:schema>".encode()


def element(name, type="xs:string", most=1):
    return f'<xs:element name="{name}" type="{type}" minOccurs="0" maxOccurs="{most}"/>'


def ref(name, most=1):
    return f'<xs:element ref="{name}" minOccurs="0" maxOccurs="{most}"/>'


def sequence(*parts, most=1):
    return f'<xs:sequence minOccurs="0" maxOccurs="{most}">{"".join(parts)}</xs:sequence>'


def choice(*parts, most=1):
    return f'<xs:choice minOccurs="0" maxOccurs="{most}">{"".join(parts)}</xs:choice>'


def attribute(name, type="xs:string"):
    return f'<xs:attribute name="{name}" type="{type}"/>'


def complex_type(name, content, more=""):
    return f'<xs:complexType name="{name}" {more}>{content}</xs:complexType>'


def derived(name, how, base, content, of="complexContent"):
    return complex_type(name, f'<xs:{of}><xs:{how} base="{base}">{content}</xs:{how}></xs:{of}>')


def restricted(name, base, **facets):
    listed = "".join(f'<xs:{facet} value="{value}"/>' for facet, value in facets.items())
    restriction = f'<xs:restriction base="{base}">{listed}</xs:restriction>'
    return f'<xs:simpleType name="{name}">{restriction}</xs:simpleType>'


def root(content, name="r"):
    return f'<xs:element name="{name}"><xs:complexType>{content}</xs:complexType></xs:element>'
