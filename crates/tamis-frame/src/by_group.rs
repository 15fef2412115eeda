//! Brings the rows of each group together, by a counting sort.

pub(crate) struct ByGroup {
    /// The rows of one group after another, each group's in their order.
    pub rows: Vec<u64>,
    /// Where each group starts among them, and where the last ends.
    pub bounds: Vec<usize>,
}

impl ByGroup {
    /// Each of `numbers` turns from a row's group into its index in [`ByGroup::rows`].
    pub(crate) fn sort(numbers: &mut [usize], groups: usize) -> Self {
        let mut bounds = vec![0; groups + 1];
        for group in numbers.iter() {
            bounds[group + 1] += 1;
        }
        for group in 1..bounds.len() {
            bounds[group] += bounds[group - 1];
        }
        let mut next = bounds.clone();
        let mut rows = vec![0; numbers.len()];
        for (row, number) in (0..).zip(numbers) {
            let index = &mut next[*number];
            rows[*index] = row;
            *number = *index;
            *index += 1;
        }
        Self { rows, bounds }
    }
}
