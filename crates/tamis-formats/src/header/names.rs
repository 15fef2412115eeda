//! Makes the names of columns of a header's cells.

use foldhash::{HashMap, HashSet};
use tamis_error::{Phrase, Remedy, phrase};

use super::extent;

/// One row of a header's rows: each column's labels from the top down, with spaces between them.
///
/// A merged cell leaves blanks to the right of its label. So a label that has a row under it
/// holds until the next one in its own row, or in a row above.
pub(crate) fn joined(rows: &[&[String]]) -> Vec<String> {
    if let [only] = rows {
        return only.to_vec();
    }
    let mut labels = vec![""; rows.len()];
    let join = |column: usize| {
        for (level, row) in rows.iter().enumerate() {
            let label = row.get(column).map_or("", |cell| cell.trim());
            if label != labels[level] && (!label.is_empty() || level + 1 == rows.len()) {
                labels[level..].fill("");
                labels[level] = label;
            }
        }
        let mut parts: Vec<_> = labels.iter().copied().filter(|label| !label.is_empty()).collect();
        // A cell that is merged downwards may have its label in each row.
        parts.dedup();
        parts.join(" ")
    };
    let labelled = rows.iter().map(|row| extent(row)).max().unwrap_or(0);
    let mut names: Vec<_> = (0..labelled).map(join).collect();
    names.resize(rows.iter().map(|row| row.len()).max().unwrap_or(0), String::new());
    names
}

/// pandas' names: `Unnamed: 2` for a blank one, and `a.1` for a second `a`.
pub(crate) fn column_names(cells: &[String]) -> Vec<String> {
    let named = |(at, cell): (usize, &String)| {
        if cell.trim().is_empty() { format!("Unnamed: {at}") } else { cell.clone() }
    };
    let names: Vec<_> = cells.iter().enumerate().map(named).collect();
    let (mut taken, mut suffixes): (HashSet<_>, HashMap<_, usize>) =
        (names.iter().cloned().collect(), HashMap::default());
    let unique = names.iter().map(|name| {
        let Some(suffix) = suffixes.get_mut(name) else {
            suffixes.insert(name, 0);
            return name.clone();
        };
        loop {
            *suffix += 1;
            if taken.insert(format!("{name}.{suffix}")) {
                return format!("{name}.{suffix}");
            }
        }
    });
    unique.collect()
}

pub(crate) fn miscounted_names(names: usize, columns: usize) -> Phrase {
    phrase![Remedy::option("names"), format!(" has {names} names for {columns} columns")]
}
