"""A hint's remedies are data, which pipelines, frames and the command line each render."""

import pickle

import pytest
import tamis
import tamis.frame as pd
from tamis import CastError, CastTypes, CSVSource, ParseError, PlanError, TamisError
from tamis.cli import main
from tamis.errors import Phrase, Remedy


def failure(work, kind=TamisError):
    with pytest.raises(kind) as caught:
        work()
    return caught.value


def advised(error):
    return [(remedy.option, remedy.value) for remedy in error.remedies]


def said_by_command(capsys, *arguments):
    assert main([*map(str, arguments)]) == 1
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "remedies", "in_pipeline", "in_frame", "in_command"),
    [
        (
            "n/a",
            [("errors", "null"), ("rejects", None)],
            'errors="null" makes such values null, and rejects= sets their rows aside',
            'to_numeric or to_datetime with errors="coerce" makes such values null',
            "--cast-errors null makes such values null, and --rejects sets their rows aside",
        ),
        (
            "5%",
            [("percent", True)],
            "percent=True divides values that end in % by 100",
            'remove the sign with str.replace("%", ""), convert, and divide by 100',
            "--percent divides values that end in % by 100",
        ),
    ],
)
def test_one_remedy_is_rendered_three_ways(
    value, remedies, in_pipeline, in_frame, in_command, write, capsys
):
    path = write("in.csv", f"id,a\n1,{value}\n")
    of_pipeline = failure((CSVSource(path) | CastTypes({"a": float})).count, CastError)
    of_frame = failure(pd.read_csv(path, keep_default_na=False)["a"].astype(float).collect)
    assert advised(of_pipeline) == advised(of_frame) == remedies
    assert (of_pipeline.hint, of_frame.hint) == (in_pipeline, in_frame)
    assert str(of_frame).endswith(f"\nhint: {in_frame}")
    said = said_by_command(capsys, "convert", path, "-", "--cast", "a=float")
    assert said.endswith(f"\nhint: {in_command}\n")


def test_following_a_remedy_reads_the_file(write):
    path = write("in.csv", "name\nZoë\n".encode("cp1252"))
    [remedy] = failure(CSVSource(path).collect, ParseError).remedies
    assert CSVSource(path, **{remedy.option: remedy.value}).collect() == [{"name": "Zoë"}]


def test_a_value_keeps_its_type():
    error = failure(CSVSource(b"1,2\n3,4\n", names=["x", "y"]).collect)
    assert repr(advised(error)) == "[('header', False), ('skip_rows', 0)]"


def test_prose_has_no_remedies_though_it_looks_like_an_option(write, capsys):
    path = write("decimal=x sheet=y.csv", "id,sheet=2\n1,2\n")
    error = failure((CSVSource(path) | tamis.SelectFields(["sheet=3"])).collect, PlanError)
    assert "sheet=2" in error.hint
    assert error.remedies == ()
    assert said_by_command(capsys, "convert", path, "-", "--select", "sheet=3") == (
        f"tamis: {error}\n"
    )


def test_an_option_in_a_message_is_a_flag_too(write, capsys):
    path = write("in.csv", "a,b\nx,y\n")
    said = said_by_command(capsys, "convert", path, "-", "--names", "p,q,r", "--skip-rows", 0)
    assert "line 1: --names has 3 names for 2 columns" in said


def test_a_hint_that_is_raised_in_python_has_remedies(write, capsys):
    path = write("in.bin", b"\0\1\2\3")
    assert advised(failure(lambda: tamis.scan(path))) == [("format", None), ("encoding", None)]
    assert said_by_command(capsys, "peek", path).endswith("hint: pass --from or --encoding\n")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_remedies_survive_pickling(protocol):
    error = failure(pd.Series(["5%"]).astype(float).collect)
    copy = pickle.loads(pickle.dumps(error, protocol))
    assert (str(copy), copy.hint, advised(copy)) == (str(error), error.hint, [("percent", True)])


def test_remedies_survive_a_trip_through_the_engine():
    hint = Phrase("pass ", Remedy("width", 8), Phrase(" or ", Remedy("mode", "lax")))

    class Faulty(tamis.Source):
        def read(self, plan):
            yield {"a": 1}
            yield ParseError("too wide", line=2, hint=hint)

    error = failure(Faulty().collect, ParseError)
    assert error.hint == 'pass width=8 or mode="lax"'
    assert advised(error) == [("width", 8), ("mode", "lax")]


def test_only_xml_advises_lists():
    def exploded(source):
        return failure((source | tamis.Explode("a")).collect, PlanError)

    wrapped = b"<t><r><a><b>1</b><b>2</b></a></r></t>"
    assert advised(exploded(tamis.XMLSource(wrapped, "r"))) == [("lists", None)]
    assert (tamis.XMLSource(wrapped, "r", lists=["a"]) | tamis.Explode("a")).count() == 1
    assert exploded(CSVSource(b"a,b\n1,2\n")).hint is None


def test_a_value_is_quoted_for_the_shell_and_data_is_left_alone(write, capsys):
    path = write("in.xml", "<t><r><a>1</a></r><r><a>2</a></r></t>")
    said = said_by_command(capsys, "peek", path, "--row-tag", "no such")
    assert "--row-tag 'no such' matches no element\nhint: pass --row-tag with" in said
    path = write("in.csv", "id,sheet=2\n1,2\n")
    assert main(["convert", str(path), "-", "--explain"]) == 0
    assert "columns: 2 of 2 (id, sheet=2)" in capsys.readouterr().out


@pytest.mark.parametrize("max_errors", [1, 0.00001])
def test_workers_fail_on_their_rejects_as_one_process_does(max_errors, write, tmp_path):
    path = write("in.csv", "a,b\n" + ("1,2\n" * 20_000 + "x,2\n") * 2)

    def outcome(workers):
        rows, rejects = CSVSource(path) | CastTypes({"a": int}), tmp_path / f"{workers}.jsonl"
        output = tamis.CSVSink(tmp_path / "out.csv")
        pipe = tamis.Pipe(rows, output, error_output=tamis.JSONSink(rejects), max_errors=max_errors)
        runner = tamis.PipeManager.parallelize_pipe(pipe, workers) if workers > 1 else pipe
        error = failure(runner.run, CastError)
        return str(error), error.message, error.line, error.column, rejects.read_text()

    assert outcome(2) == outcome(1)


def test_remedies_survive_a_worker(write, tmp_path):
    path = write("in.csv", "a\n" + "1\n" * 20_000 + "n/a\n")
    pipe = tamis.Pipe(CSVSource(path) | CastTypes({"a": int}), tamis.CSVSink(tmp_path / "out.csv"))
    error = failure(tamis.PipeManager.parallelize_pipe(pipe, 2).run, CastError)
    assert advised(error) == [("errors", "null"), ("rejects", None)]
