//! Functions whose meanings in DataFusion differ from pandas'.

pub(crate) mod compensated;
pub(crate) mod distinct;
pub(crate) mod exponential;
pub(crate) mod lists;
pub(crate) mod moments;
pub(crate) mod order;
pub(crate) mod product;
pub(crate) mod quantile;
pub(crate) mod rolling;
mod scan;
pub(crate) mod sum;
pub(crate) mod window;
