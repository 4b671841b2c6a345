//! ANSI text styles for terminal output.

use std::fmt::Display;

use clap::builder::styling::AnsiColor;
pub use clap::builder::styling::Style;

/// Successes, expected text and added lines.
pub const SUCCESS_STYLE: Style = AnsiColor::Green.on_default().bold();
/// Failures, actual text and removed lines.
pub const FAILURE_STYLE: Style = AnsiColor::Red.on_default().bold();
/// Warnings, and unsupported or expectedly failing tests.
pub const WARNING_STYLE: Style = AnsiColor::Yellow.on_default().bold();

/// Applies styles if its field is true.
#[derive(Clone, Copy)]
pub struct Styler(pub bool);

impl Styler {
    /// Formats `text` in `style`, or unstyled if color is disabled.
    pub fn apply_style(self, style: Style, text: impl Display) -> String {
        if self.0 { format!("{style}{text}{style:#}") } else { text.to_string() }
    }
}
