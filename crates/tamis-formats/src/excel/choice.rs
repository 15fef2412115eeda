//! Which sheets of a workbook are read.

use calamine::{SheetType, SheetVisible};
use tamis_error::{Remedy, phrase};
use tamis_expr::PlanError;
use tamis_plan::loose;
use tamis_run::{Error, Result};

#[derive(Debug, Clone, Default)]
pub enum Sheet {
    #[default]
    FirstVisible,
    /// Hidden or not, as pandas has it.
    First,
    Named(String),
    /// From 0, hidden ones included.
    Number(usize),
    /// Their rows, one sheet after another.
    Several(Vec<Sheet>),
    /// Every sheet that has cells, hidden ones included.
    All,
}

/// A sheet in a workbook's list of them.
#[derive(Debug, Clone)]
pub struct ListedSheet {
    pub name: String,
    pub is_hidden: bool,
    /// False for a chart, a dialog or a macro.
    pub has_cells: bool,
}

impl ListedSheet {
    pub(super) fn all_of(sheets: &[calamine::Sheet]) -> Vec<Self> {
        let listed = |sheet: &calamine::Sheet| Self {
            name: sheet.name.clone(),
            is_hidden: sheet.visible != SheetVisible::Visible,
            has_cells: sheet.typ == SheetType::WorkSheet,
        };
        sheets.iter().map(listed).collect()
    }
}

/// A name, or `*`, which no sheet can be named.
impl From<&str> for Sheet {
    fn from(name: &str) -> Self {
        if name == "*" { Self::All } else { Self::Named(name.to_owned()) }
    }
}

impl Sheet {
    pub(super) fn is_several(&self) -> bool {
        matches!(self, Self::Several(_) | Self::All)
    }

    /// The names of the sheets that are meant, of which there is at least one.
    pub(super) fn among(&self, all: &[ListedSheet]) -> Result<Vec<String>> {
        let names = || all.iter().map(|sheet| sheet.name.as_str());
        let with_cells = || all.iter().filter(|sheet| sheet.has_cells);
        let found: Vec<_> = match self {
            Self::FirstVisible => with_cells().filter(|sheet| !sheet.is_hidden).take(1).collect(),
            Self::First => with_cells().take(1).collect(),
            Self::All => with_cells().collect(),
            Self::Number(number) => all.get(*number).into_iter().collect(),
            Self::Named(name) => {
                let found = all.iter().find(|sheet| sheet.name == *name);
                let found =
                    found.or_else(|| all.iter().find(|sheet| loose(&sheet.name) == loose(name)));
                vec![found.ok_or_else(|| PlanError::unknown("sheet", name, names()))?]
            }
            Self::Several(sheets) if sheets.is_empty() => Vec::new(),
            Self::Several(sheets) => {
                let each = sheets.iter().map(|sheet| sheet.among(all));
                return Ok(each.collect::<Result<Vec<_>>>()?.concat());
            }
        };
        if found.is_empty() {
            let hint = phrase!["pass ", Remedy::option("sheet"), ", one of ", quoted(names())];
            return Err(Error::plan("the workbook has no such sheet").hint(hint));
        }
        Ok(found.into_iter().map(|sheet| sheet.name.clone()).collect())
    }
}

pub(super) fn quoted<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("{name:?}")).collect::<Vec<_>>().join(", ")
}
