//! Refuses a document whose entities add far too much text.
//!
//! The count is a pass of its own, so that the answer cannot depend on how the scan cuts the
//! document. Only a DTD with a long entity needs it.

use std::io::{BufRead, BufReader};

use foldhash::HashMap;
use tamis_io::{Document, Sequential};
use tamis_run::{Error, Result, Run};

use super::text::{EXPANSION_LIMIT, Entities};

/// In any stretch of a document, entities may add this much, and `FACTOR` times its length.
const ALLOWANCE: usize = 16 << 20;
const FACTOR: usize = 20;

pub(super) fn check(document: &Document, entities: &Entities, run: &Run) -> Result<()> {
    let usable = entities.declared.iter();
    let lengths: HashMap<&[u8], usize> = usable
        .filter_map(|(name, text)| Some((name.as_bytes(), text.as_ref().ok()?.len())))
        .collect();
    if lengths.iter().all(|(name, len)| *len <= FACTOR * (name.len() + "&;".len())) {
        return Ok(());
    }
    let longest_name = lengths.keys().map(|name| name.len()).max().unwrap_or(0);
    let bytes = Sequential { bytes: document.open()?, offset: 0 };
    let mut text = BufReader::with_capacity(256 << 10, bytes);
    let (mut left, mut line) = (ALLOWANCE, 1);
    let (mut name, mut is_in_name) = (Vec::<u8>::new(), false);
    while let block @ [_, ..] = text.fill_buf()? {
        run.check()?;
        for &byte in block {
            left = ALLOWANCE.min(left + FACTOR);
            line += u64::from(byte == b'\n');
            match byte {
                b'&' => {
                    name.clear();
                    is_in_name = true;
                }
                b';' if is_in_name => {
                    let added = lengths.get(name.as_slice()).copied().unwrap_or(0);
                    let refusal = || Error::parse(EXPANSION_LIMIT).past_limit().at_line(line);
                    left = left.checked_sub(added).ok_or_else(refusal)?;
                    is_in_name = false;
                }
                _ if is_in_name && name.len() < longest_name => name.push(byte),
                _ => is_in_name = false,
            }
        }
        let len = block.len();
        text.consume(len);
    }
    Ok(())
}
