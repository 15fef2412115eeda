//! What DataFusion calls back into, where its own meanings differ from pandas'.

pub(crate) mod program;
pub(crate) mod quantile;
mod rolling;
pub(crate) mod sum;
pub(crate) mod window;
