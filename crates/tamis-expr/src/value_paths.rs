//! Paths that say which part of a row a value is, such as `a`, `a.b` and `a[]`.

use std::borrow::Cow;

/// A name as a step of such a path, so that the column `a.b` is not the member `b` of `a`.
pub fn path_step(name: &str) -> Cow<'_, str> {
    if !name.contains(['\\', '.', '[']) {
        return name.into();
    }
    name.replace('\\', "\\\\").replace('.', "\\.").replace('[', "\\[").into()
}
