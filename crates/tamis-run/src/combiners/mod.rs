//! The combiners are in `tamis-frame`.
