"""Compressed and encoded inputs that several threads decode."""

import bz2
import csv
import gzip
import io
import itertools
import json
import lzma
import random
import sys

import pyarrow as pa
import pytest
from tamis import CSVSource, JSONSource, ParseError, XMLSource

THREADS = [1, 2, 5]


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def fast_gzip(data):
    return gzip.compress(data, 1)


CODECS = {"gzip": fast_gzip, "zstd": zstd, "bzip2": lambda data: bz2.compress(data, 1)}


@pytest.fixture(scope="module")
def text():
    """About 3 MB of CSV that compresses to half of that."""
    rng = random.Random(1)
    lines = (f"{n},{rng.randbytes(20).hex()},é{n % 7}\n" for n in range(60_000))
    return ("n,hex,word\n" + "".join(lines)).encode()


def table_of(text):
    names, *rows = csv.reader(io.StringIO(text.decode()))
    return pa.table(dict(zip(names, zip(*rows, strict=True), strict=True)))


def in_members(data, compress, sizes):
    """The members end anywhere, in a row or in a character too."""
    stream, rng = io.BytesIO(data), random.Random(2)
    return [compress(part) for part in iter(lambda: stream.read(rng.choice(sizes)), b"")]


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("sizes", [[1, 999, 30_001], [400_001], [9_000_000]], ids=str)
def test_members_of_any_size_make_one_text(text, codec, sizes, threads, write):
    path = write("in.csv.z", b"".join(in_members(text, CODECS[codec], sizes)))
    assert CSVSource(path).to_arrow(threads=threads) == table_of(text)


@pytest.mark.parametrize("threads", THREADS)
def test_what_looks_like_a_members_start_may_be_within_one(text, threads, write):
    decoy = b"\x1f\x8b\x08\x00\x01\x01\x01\x01\x00\x03"
    text = text.replace("é3".encode(), decoy).replace("é".encode(), b"e")
    members = in_members(text, lambda part: gzip.compress(part, 0), [200_000])
    path = write("in.csv.gz", b"\0\0\0".join(members))
    found = CSVSource(path, encoding="cp1252").to_arrow(threads=threads)
    assert found == table_of(text.decode("cp1252").encode())


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("codec", CODECS)
def test_a_late_member_that_is_cut_or_has_more_after_it_is_refused(text, codec, threads, write):
    members = in_members(text, CODECS[codec], [300_000])
    cut_within = [*members[:7], members[7][:-9], *members[8:]]
    for damaged in (cut_within, [*members[:-1], members[-1][:-3]], [*members, b"and more"]):
        with pytest.raises(ParseError):
            CSVSource(write("in.csv.z", b"".join(damaged))).to_arrow(threads=threads)


@pytest.mark.parametrize("codec", ["gzip", "bzip2"])
def test_a_changed_bit_is_refused_or_changes_nothing(text, codec):
    text, rng, refused = text[: text.index(b"\n20000,") + 1], random.Random(4), 0
    whole = b"".join(in_members(text, CODECS[codec], [250_000]))
    for _ in range(12):
        damaged = bytearray(whole)
        damaged[rng.randrange(20, len(whole))] ^= 1 << rng.randrange(8)
        try:
            assert CSVSource(damaged).to_arrow(threads=3) == table_of(text)
        except ParseError:
            refused += 1
    assert refused >= 10


def test_a_bzip2_block_that_is_missing_is_noticed(text):
    """Each block's own checksum still holds, but not that of the stream."""
    whole, other = bz2.compress(text[:5000]), bz2.compress(text[:4000])
    with pytest.raises(ParseError, match="damaged"):
        CSVSource(whole[:-4] + other[-4:]).to_arrow()


def test_a_randomised_bzip2_block_as_hadoop_writes():
    # Randomising changes none of a block's first 600 bytes, so a short one only needs the flag.
    packed = bytearray(bz2.compress(b"a,b\n1,2\n"))
    packed[14] |= 0x80
    data = bytes(packed) + bz2.compress(b"3,4\n")
    assert CSVSource(data).to_arrow() == table_of(bz2.decompress(data))


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("codec", CODECS)
def test_the_files_of_a_folder_keep_their_order(text, codec, threads, write, tmp_path):
    header, *lines = text.splitlines(keepends=True)
    bounds = [0, 15_000, 15_010, 30_000, 45_000, 45_000, 60_000]
    for number, (start, end) in enumerate(itertools.pairwise(bounds)):
        write(f"in/{number}.csv.gz", CODECS[codec](header + b"".join(lines[start:end])))
    source = CSVSource(tmp_path / "in")
    assert source.to_arrow(threads=threads) == table_of(text)
    assert pa.Table.from_batches(source.to_batches(threads=threads)) == table_of(text)


def test_a_later_file_that_is_cut_fails_after_the_rows_before_it(text, write, tmp_path):
    write("in/1.csv.gz", fast_gzip(text))
    write("in/2.csv.gz", fast_gzip(text)[:-900])
    rows = 0
    with pytest.raises(ParseError, match=r"2\.csv\.gz"):
        for batch in CSVSource(tmp_path / "in").to_batches(threads=4):
            rows += batch.num_rows
    assert rows >= 60_000


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_a_large_file_in_another_encoding(text, encoding, threads, write):
    text = text.replace("é1".encode(), "€€€€€€€€€€€€".encode())
    path = write("in.csv", text.decode().encode(encoding))
    assert CSVSource(path, encoding=encoding).to_arrow(threads=threads) == table_of(text)


def test_a_byte_that_the_encoding_lacks_has_its_line(text, write):
    data = text.replace("é".encode(), b"e").replace(b"\n50000,", b"\n50000\xd2,")
    with pytest.raises(ParseError) as caught:
        CSVSource(write("in.csv", data), encoding="cp1253").to_arrow(threads=3)
    assert caught.value.line == 50_002


@pytest.mark.parametrize("threads", THREADS)
@pytest.mark.parametrize("compress", [CODECS["bzip2"], lambda data: lzma.compress(data, preset=0)])
def test_a_scan_reads_the_text_that_its_survey_has_decompressed(text, compress, threads, write):
    rows = table_of(text).slice(0, 30_000).to_pylist()
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    batches = JSONSource(write("in.jsonl.z", compress(lines))).to_batches(threads=threads)
    assert pa.Table.from_batches(batches).to_pylist() == rows
    xml = "".join('<r n="{n}" hex="{hex}" word="{word}"/>'.format(**row) for row in rows)
    path = write("in.xml.z", compress(f"<all>{xml}<end/></all>".encode("utf-16")))
    assert pa.Table.from_batches(XMLSource(path).to_batches(threads=threads)).to_pylist() == rows


@pytest.mark.skipif(sys.platform != "linux", reason="bytes that were read are counted in /proc")
def test_a_scan_does_not_decompress_again_after_its_survey(write, printed):
    # The copy of this text that is kept takes less than the file does.
    rng = random.Random(5)
    lines = [json.dumps({"hex": rng.randbytes(50_000).hex()}) + "\n" for _ in range(2)]
    size = write("in.jsonl.bz2", bz2.compress("".join(lines).encode(), 1) * 60).stat().st_size
    script = """
    def read():
        return int(open("/proc/self/io").read().split()[1])

    batches = JSONSource("in.jsonl.bz2").to_batches()
    before = read()
    print(sum(batch.num_rows for batch in batches), read() - before)
    """
    rows, read = map(int, printed(script).split())
    assert rows == 120
    assert read < size / 2
