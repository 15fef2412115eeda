//! Functions whose meanings in DataFusion differ from pandas'.

pub(crate) mod compensated;
pub(crate) mod lists;
pub(crate) mod moments;
pub(crate) mod order;
pub(crate) mod product;
pub(crate) mod quantile;
mod rolling;
pub(crate) mod sum;
pub(crate) mod window;
