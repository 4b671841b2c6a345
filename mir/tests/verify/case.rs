//! A pair of similar functions, one valid and one invalid.

use std::fmt::Write;

use mir::syntax::{TargetOptions, parse_functions};
use mir::{Function, Properties};

/// Generic virtual registers that a body may use without defining them, and their types.
const PREDEFINED_VREGS: [(&str, &str); 4] = [("%s32", "s32"), ("%s64", "s64"), ("%p3", "p3"), ("%v2s32", "<2 x s32>")];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Validity {
    Valid,
    Invalid,
}

/// In `body` and `cpu`, `[a|b]` expands to `a` in the valid function and to `b` in the invalid one.
pub struct Case {
    /// The variant of `ErrorKind` that is the only error in the invalid function.
    pub kind_name: &'static str,
    /// The lines after `bb.0:`, separated by `;`.
    pub body: &'static str,
    pub message: &'static str,
    cpu: &'static str,
    header: &'static str,
    /// Properties to set after parsing, because the parser rejects a header that contradicts the body.
    pub properties: Properties,
}

impl Case {
    pub const fn new(kind_name: &'static str, body: &'static str, message: &'static str) -> Case {
        Case { kind_name, body, message, cpu: "gfx900", header: "", properties: Properties::empty() }
    }

    pub const fn with_cpu(self, cpu: &'static str) -> Case {
        Case { cpu, ..self }
    }

    pub const fn with_header(self, header: &'static str) -> Case {
        Case { header, ..self }
    }

    pub const fn with_liveness(self) -> Case {
        self.with_header("tracksRegLiveness: true")
    }

    pub const fn with_properties(self, properties: Properties) -> Case {
        Case { properties, ..self }
    }

    pub fn get_cpu(&self, validity: Validity) -> String {
        expand_alternatives(self.cpu, validity)
    }

    pub fn format_function(&self, validity: Validity) -> String {
        let mut text = format!("name: f\n{}\nbody: |\n  bb.0:\n", self.header);
        for (name, ty) in PREDEFINED_VREGS.iter().filter(|(name, _)| self.body.contains(name)) {
            writeln!(text, "    {name}:_({ty}) = G_IMPLICIT_DEF").unwrap();
        }
        for line in expand_alternatives(self.body, validity).split(';') {
            writeln!(text, "    {}", line.trim()).unwrap();
        }
        text
    }

    pub fn parse_function(&self, validity: Validity) -> Function {
        let text = self.format_function(validity);
        let mut func = parse_functions(&text, &TargetOptions::new(&self.get_cpu(validity), ""))
            .unwrap_or_else(|error| panic!("{error} in\n{text}"))
            .remove(0);
        func.set_property(self.properties, true);
        func
    }
}

fn expand_alternatives(template: &str, validity: Validity) -> String {
    let Some((prefix, rest)) = template.split_once('[') else { return template.to_owned() };
    let (alternatives, suffix) = rest.split_once(']').unwrap();
    let (valid, invalid) = alternatives.split_once('|').unwrap();
    let selected = if validity == Validity::Valid { valid } else { invalid };
    format!("{prefix}{selected}{}", expand_alternatives(suffix, validity))
}
