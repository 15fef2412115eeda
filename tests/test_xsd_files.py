"""Where `xsd=` finds a schema's files, and what it never opens."""

import http.server
import io
import os
import pickle
import threading

import pytest
from tamis import PlanError, XMLSource
from xsd_tools import complex_type, element, ref, restricted, root, schema, sequence

pytestmark = pytest.mark.filterwarnings("error")

DOCUMENT = b"<r><n>7</n></r>"
NUMBER = restricted("T", "xs:int")
USES_T = root(sequence(element("n", "T")))
WHOLE = schema(USES_T + NUMBER)
OTHER = schema(NUMBER, "urn:o")


def value(xsd):
    (row,) = XMLSource(DOCUMENT, "r", xsd=xsd).collect()
    return row["n"]


def including(location):
    return schema(f'<xs:include schemaLocation="{location}"/>' + USES_T)


def importing(location, type="o:T"):
    statement = f'<xs:import namespace="urn:o" schemaLocation="{location}"/>'
    return schema(statement + root(sequence(element("n", type))), more='xmlns:o="urn:o"')


@pytest.fixture
def remote():
    """The address of a server, which must have seen no request by the end of the test."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            requests.append(self.rfile.readline())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
        thread.join()
    assert requests == []


def test_a_path_bytes_a_file_object_or_a_list(write):
    path = write("a.xsd", WHOLE)
    for xsd in (path, str(path), WHOLE, io.BytesIO(WHOLE), [path], (WHOLE,), [path, path]):
        assert value(xsd) == 7


@pytest.mark.parametrize("folder", ["plain", "with space", "é #1?", "100%25"])
def test_includes_and_imports_are_relative_to_their_file(write, folder):
    write(f"{folder}/parts/a.xsd", schema('<xs:include schemaLocation="../b.xsd"/>'))
    write(f"{folder}/b.xsd", schema(NUMBER))
    write(f"{folder}/parts/o.xsd", OTHER)
    assert value(write(f"{folder}/imports.xsd", importing("parts/o.xsd"))) == 7
    path = write(f"{folder}/includes.xsd", including("parts/a.xsd"))
    assert value(path) == 7
    with path.open("rb") as file:
        assert value(file) == 7


def test_one_namespace_may_be_imported_from_two_files(write):
    write("first.xsd", schema(restricted("Unused", "xs:date"), "urn:o"))
    write("second.xsd", OTHER)
    first = b'<xs:import namespace="urn:o" schemaLocation="first.xsd"/><xs:import'
    assert value(write("a.xsd", importing("second.xsd").replace(b"<xs:import", first))) == 7


def test_a_redefined_type(write):
    write("base.xsd", schema(USES_T + restricted("T", "xs:decimal")))
    changed = restricted("T", "T", fractionDigits=1)
    path = write("a.xsd", schema(f'<xs:redefine schemaLocation="base.xsd">{changed}</xs:redefine>'))
    assert str(value(path)) == "7.0"


def test_any_of_several_schemas_may_have_the_root():
    xsds = [schema(root(sequence(element("n", "xs:date")), "other"), "urn:o"), WHOLE]
    assert value(xsds) == value(xsds[::-1]) == 7


def test_a_relative_path_is_fixed_when_the_source_is_made(write, monkeypatch):
    monkeypatch.chdir(write("one/a.xsd", WHOLE).parent)
    source = XMLSource(DOCUMENT, "r", xsd="a.xsd")
    monkeypatch.chdir(write("two/a.xsd", WHOLE.replace(b"xs:int", b"xs:string")).parent)
    assert source.collect() == [{"n": 7}]
    assert value("a.xsd") == "7"


@pytest.mark.parametrize(
    "make",
    [
        importing,
        including,
        lambda url: schema(f'<xs:redefine schemaLocation="{url}">{NUMBER}</xs:redefine>' + USES_T),
        lambda url: schema(f'<xs:override schemaLocation="{url}">{NUMBER}</xs:override>' + USES_T),
        lambda url: schema(f'<xs:include schemaLocation="{url}"/>'),
        lambda url: url,
    ],
    ids=["import", "include", "redefine", "override", "only an include", "the schema itself"],
)
def test_a_remote_file_that_is_needed_is_named(remote, make):
    with pytest.raises(PlanError) as caught:
        XMLSource(DOCUMENT, xsd=make(f"{remote}/types.xsd"))
    assert f"{remote}/types.xsd" in caught.value.message
    assert "local" in caught.value.message


def test_a_remote_import_of_an_included_file_is_named_without_its_password(remote, write):
    write("inner.xsd", importing(remote.replace("//", "//ada:hunter2@") + "/types.xsd"))
    with pytest.raises(PlanError, match=r"types\.xsd") as caught:
        value(write("a.xsd", schema('<xs:include schemaLocation="inner.xsd"/>')))
    assert "hunter2" not in str(caught.value)


def test_a_file_on_another_host_is_remote(write):
    path = write("o.xsd", OTHER)
    assert value(importing(path.as_uri())) == 7
    with pytest.raises(PlanError, match="not among the local files"):
        value(importing(f"file://127.0.0.1{path}"))


def test_a_remote_import_that_is_not_needed_is_passed_over(remote):
    assert value(importing(f"{remote}/types.xsd", "xs:int")) == 7


def test_a_given_file_stands_in_for_a_remote_one(remote, write):
    xsds = [write("a.xsd", importing(f"{remote}/types.xsd")), write("copy.xsd", OTHER)]
    assert value(xsds) == value(xsds[::-1]) == 7
    assert value([including(f"{remote}/types.xsd"), schema(NUMBER)]) == 7


XLINK = "http://www.w3.org/1999/xlink"


def linking(remote):
    return schema(
        f'<xs:import namespace="{XLINK}" schemaLocation="{remote}/xlink.xsd"/>'
        f'<xs:import namespace="http://www.w3.org/XML/1998/namespace" schemaLocation="{remote}/x"/>'
        + root('<xs:attribute ref="xml:lang"/><xs:attribute ref="l:href"/>'),
        more=f'xmlns:l="{XLINK}"',
    )


def test_well_known_namespaces_need_no_file(remote):
    document = f'<r xmlns:x="{XLINK}" xml:lang="en" x:href="7"/>'.encode()
    assert XMLSource(document, "r", xsd=linking(remote)).collect() == [{"lang": "en", "href": "7"}]

    own = schema('<xs:attribute name="href" type="xs:int"/>', XLINK)
    assert XMLSource(document, "r", xsd=[linking(remote), own]).collect()[0]["href"] == 7


def test_external_entities_and_the_input_s_own_hints_are_not_opened(remote):
    assert value(f'<!DOCTYPE xs:schema SYSTEM "{remote}/a.dtd">'.encode() + WHOLE) == 7
    assert value(f'<!DOCTYPE s [<!ENTITY % p SYSTEM "{remote}/p"> %p;]>'.encode() + WHOLE) == 7
    with pytest.raises(PlanError, match="entity"):
        value(f'<!DOCTYPE s [<!ENTITY e SYSTEM "{remote}/e">]>'.encode() + schema(USES_T + "&e;"))

    hinted = (
        '<r xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
        f' xsi:noNamespaceSchemaLocation="{remote}/a.xsd"><n>7</n></r>'
    )
    assert XMLSource(hinted.encode(), "r", xsd=WHOLE).collect() == [{"n": 7}]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "not a valid XSD"),
        (WHOLE[:-5], "not a valid XSD"),
        (b'<?xml version="1.0" encoding="nope"?>' + WHOLE, "not a valid XSD"),
        (DOCUMENT, "its root is r, not xs:schema"),
        (schema(USES_T), "unknown type 'T'"),
        (schema(root(sequence(ref("absent")))), "unknown element 'absent'"),
        (WHOLE.replace(b'maxOccurs="1"', b'maxOccurs="many"'), "many"),
        (schema(USES_T + restricted("T", "T")), "not a valid XSD"),
        (schema(root("<xs:group/>")), "not a valid XSD"),
        (schema(complex_type("T", "")), "declares no element"),
        (including("absent.xsd"), "needs absent.xsd"),
        (including("."), "needs ."),
        (including("http://[bad"), "bad.xsd"),
        (importing("absent.xsd"), "needs absent.xsd"),
        (importing("x").replace(b'schemaLocation="x"', b""), 'needs the namespace "urn:o"'),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_schema_that_cannot_be_used(write, content, said):
    path = write("bad.xsd", content)
    with pytest.raises(PlanError) as caught:
        XMLSource(DOCUMENT, xsd=path)
    assert said in caught.value.message
    assert caught.value.file == str(path)


def test_a_fault_in_an_included_file_names_that_file(write):
    write("inner.xsd", schema(restricted("T", "xs:nope")))
    with pytest.raises(PlanError, match=r"inner\.xsd is not a valid XSD.*nope"):
        value(write("a.xsd", including("inner.xsd")))
    write("inner.xsd", "<xs:schema")
    with pytest.raises(PlanError, match=r"inner\.xsd"):
        value(write("a.xsd", including("inner.xsd")))


def test_bad_arguments(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.xsd"):
        value(tmp_path / "absent.xsd")
    with pytest.raises(PlanError, match="empty list"):
        value([])
    for xsd in (7, True, io.StringIO(WHOLE.decode())):
        with pytest.raises(TypeError, match="xsd= takes a path"):
            value(xsd)
    with pytest.raises(PlanError, match="keyed"):
        XMLSource(DOCUMENT, "r", xsd=WHOLE, keyed={"n": ("k", "v")}).collect()
    with pytest.raises(PlanError, match="lists"):
        XMLSource(DOCUMENT, "r", xsd=WHOLE, lists="n").collect()


def test_a_schema_is_read_again_only_if_a_file_has_changed(write, monkeypatch):
    import xmlschema

    loads = []

    def counted(*arguments, real=xmlschema.XMLSchema11, **options):
        loads.append(1)
        return real(*arguments, **options)

    monkeypatch.setattr(xmlschema, "XMLSchema11", counted)
    inner = write("inner.xsd", schema(restricted("T", "xs:short")))
    path = write("a.xsd", including("inner.xsd"))
    assert (value(path), value(path), len(loads)) == (7, 7, 1)

    before = inner.stat()
    write("inner.xsd", schema(restricted("T", "xs:token")))
    os.utime(inner, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (value(path), value(path), len(loads)) == ("7", "7", 2)

    write("a.xsd", WHOLE)
    assert (value(path), len(loads)) == (7, 3)


def test_only_a_new_schema_needs_xmlschema(write, printed):
    path = write("a.xsd", WHOLE)
    write("source.pickle", pickle.dumps(XMLSource(write("a.xml", DOCUMENT), "r", xsd=path)))
    path.unlink()
    shown = printed(f"""
        import pickle, sys
        print(pickle.load(open("source.pickle", "rb")).collect(), "xmlschema" in sys.modules)
        sys.modules["xmlschema"] = None
        try:
            XMLSource("a.xml", xsd={WHOLE!r})
        except PlanError as error:
            print(error)
    """)
    assert shown.splitlines() == [
        "[{'n': 7}] False",
        "xsd= needs the package xmlschema",
        'hint: pip install "tamis[xsd]"',
    ]
