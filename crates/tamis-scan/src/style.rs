//! What a format says of a path, which decides the facts that the scan gathers about it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Style {
    pub content: Content,
    pub repeats: Repeats,
    /// The key starts with a byte that is no part of the name, to keep it apart from its siblings'.
    pub is_marked: bool,
    /// Its objects' keys are data, so its children are [`crate::Spans::KEYS`] and
    /// [`crate::Spans::VALUES`], which have one occurrence each for every pair.
    pub is_map: bool,
}

impl Style {
    /// One text for each owner.
    pub const TEXT: Style = Style::new(Content::Text, Repeats::Last);
    /// One cell for each owner.
    pub const CELL: Style = Style::new(Content::Cell, Repeats::Last);
    /// One value for each owner, whose [`crate::Kind`] is its type.
    pub const TYPED: Style = Style::new(Content::Typed, Repeats::Last);

    pub const fn new(content: Content, repeats: Repeats) -> Self {
        Self { content, repeats, is_marked: false, is_map: false }
    }

    pub const fn marked(self) -> Self {
        Self { is_marked: true, ..self }
    }

    pub const fn of_maps(self) -> Self {
        Self { is_map: true, ..self }
    }
}

/// What the occurrences of a path hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// Text, whose type may be inferred.
    #[default]
    Text,
    /// Such text in a table, where a null is an empty cell.
    Cell,
    /// Such text, or members, or text beside members.
    TextOrMembers,
    /// Values whose kinds are their types, so that nothing is inferred.
    Typed,
}

/// What it means that one owner has a path more than once.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Repeats {
    /// The last occurrence counts.
    #[default]
    Last,
    /// The path is a list.
    List,
    /// The path is a list, even if it never repeats.
    AlwaysList,
    /// Each repeat is a further column, so the scan counts them.
    Columns,
}
