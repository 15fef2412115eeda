//! Replays the seeds through the fuzzers' checks, without libFuzzer.

use std::fs;
use std::path::Path;

/// The bytes that give the sizes of a block and of a run, and switches to add to a seed's own.
const VARIANTS: [&[u8]; 6] =
    [b"\x00\x00", b"\x06\x0dTB", b"\x40\x1eTRS", b"\x3f\xffIDA", b"\x10\x08FL", b"\x00\x00W"];

fn replay(target: &str, check: fn(&[u8])) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(target);
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let seed = fs::read(&path).unwrap();
        println!("{}", path.display());
        assert!(tamis_fuzz::Case::new(&seed).is_some(), "the seed has no line of switches");
        check(&seed);
        for variant in VARIANTS {
            check(&[variant, &seed[2..]].concat());
        }
    }
}

#[test]
fn crystal() {
    replay("crystal", tamis_fuzz::crystal);
}

#[test]
fn csv() {
    replay("csv", tamis_fuzz::csv);
}

#[test]
fn json() {
    replay("json", tamis_fuzz::json);
}

#[test]
fn xml() {
    replay("xml", tamis_fuzz::xml);
}
