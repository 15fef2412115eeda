//! Each public trait, implemented as a user would and run through pipelines.

mod grammars;
mod sinks;
mod sources;
mod support;
mod text_formats;
mod user_code;
