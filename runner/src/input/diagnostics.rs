//! Rendering diagnostics with the source lines that they refer to.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use mir::Diagnostic;

/// The diagnostics of one input, each with the text of its source line.
#[derive(Debug)]
pub struct SourceDiagnostics {
    file: String,
    diagnostics: Vec<(Diagnostic, Option<String>)>,
}

impl SourceDiagnostics {
    /// Attaches to each of `diagnostics` its line in `text`, the contents of `file`.
    pub(super) fn new(file: &str, text: &str, diagnostics: Vec<Diagnostic>) -> SourceDiagnostics {
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').lines().collect();
        let get_source_line =
            |diagnostic: &Diagnostic| Some((*lines.get((diagnostic.line as usize).checked_sub(1)?)?).to_owned());
        SourceDiagnostics {
            file: file.to_owned(),
            diagnostics: diagnostics
                .into_iter()
                .map(|diagnostic| (diagnostic.clone(), get_source_line(&diagnostic)))
                .collect(),
        }
    }

    pub fn get_first_message(&self) -> Option<&str> {
        Some(&self.diagnostics.first()?.0.message)
    }

    /// Renders all diagnostics, each with an `error:` prefix.
    pub fn render_report(&self, use_color: bool) -> String {
        let renderer = if use_color { Renderer::styled() } else { Renderer::plain() };
        let reports = self.diagnostics.iter().map(|(diagnostic, line)| {
            let (title, details) = diagnostic
                .message
                .split_once('\n')
                .map_or((diagnostic.message.as_str(), None), |split| (split.0, Some(split.1)));
            let group = Group::with_title(Level::ERROR.primary_title(title));
            let group = match line {
                None => group.element(Origin::path(&self.file)),
                Some(line) => {
                    let annotation = AnnotationKind::Primary.span(get_annotation_range(line, diagnostic.column));
                    group.element(
                        Snippet::source(line)
                            .line_start(diagnostic.line as usize)
                            .path(&self.file)
                            .annotation(annotation),
                    )
                }
            };
            let note = line.as_ref().and_then(|line| mir::syntax::explain_incompatible_mir(line, title));
            renderer.render(&[group.elements(note.map(|note| Level::NOTE.message(note)))])
                + &details.map_or_else(String::new, |details| format!("\n{}", details.trim_end()))
        });
        itertools::join(reports, "\n")
    }
}

/// Returns the byte range of the token at `column`, or of the trimmed `line` if there is no column.
fn get_annotation_range(line: &str, column: Option<u32>) -> std::ops::Range<usize> {
    let Some(column) = column else {
        return line.len() - line.trim_start().len()..line.trim_end().len().max(line.len() - line.trim_start().len());
    };
    let start = line.floor_char_boundary(column as usize);
    start..line[start..].find([' ', '\t', ',', '\'']).map_or(line.len(), |length| start + length)
}

impl fmt::Display for SourceDiagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let report = self.render_report(false);
        formatter.write_str(report.strip_prefix("error: ").unwrap_or(&report))
    }
}

impl std::error::Error for SourceDiagnostics {}
