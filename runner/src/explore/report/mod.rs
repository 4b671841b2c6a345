//! The reports of a search: a terminal table, JSON, CSV and HTML.

pub mod csv;
mod format;
pub mod html;
pub mod json;
mod summary;
pub mod table;
