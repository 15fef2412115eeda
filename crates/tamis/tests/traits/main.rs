//! Each public trait, implemented as a user would and run through pipelines.

mod sinks;
mod support;
mod user_code;
