//! What DataFusion calls back into, where its own meanings differ from pandas'.

pub(crate) mod program;
mod rolling;
pub(crate) mod window;
