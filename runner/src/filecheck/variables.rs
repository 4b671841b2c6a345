//! The symbol table of a check file, and the values of its variables during matching.

use rustc_hash::FxHashMap;

use super::expression_format::ExpressionFormat;

/// An index into a [`VariableTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(usize);

/// The type of a variable, as given by its definitions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VariableType {
    Text,
    Number(ExpressionFormat),
}

#[derive(Debug)]
struct Declaration {
    name: Box<str>,
    /// The type and line number of the most recent definition.
    last_definition: Option<(VariableType, usize)>,
}

/// The variables that a check file defines or uses.
#[derive(Debug, Default)]
pub struct VariableTable {
    by_name: FxHashMap<Box<str>, VariableId>,
    declarations: Vec<Declaration>,
}

/// Splits `text` into a leading variable name and the remainder.
pub fn parse_variable(text: &str) -> Option<(&str, &str)> {
    let unprefixed = text.strip_prefix(['$', '@']).unwrap_or(text);
    let length = unprefixed.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
    (length > 0 && !unprefixed.as_bytes()[0].is_ascii_digit())
        .then(|| text.split_at(text.len() - unprefixed.len() + length))
}

impl VariableTable {
    /// Returns the ID of the variable `name`, declaring it if necessary.
    pub fn get_or_insert_variable(&mut self, name: &str) -> VariableId {
        self.by_name.get(name).copied().unwrap_or_else(|| {
            let variable = VariableId(self.declarations.len());
            self.by_name.insert(name.into(), variable);
            self.declarations.push(Declaration { name: name.into(), last_definition: None });
            variable
        })
    }

    /// Records a definition of `name` on `line`. Fails if `new_type` differs from the type of an earlier definition.
    pub fn define_variable(&mut self, name: &str, new_type: VariableType, line: usize) -> Result<VariableId, String> {
        if !parse_variable(name).is_some_and(|(_, rest)| rest.is_empty()) || name.starts_with('@') {
            return Err(format!("`{name}` is not a valid variable name"));
        }
        let variable = self.get_or_insert_variable(name);
        match (self.declarations[variable.0].last_definition.replace((new_type, line)), new_type) {
            (Some((VariableType::Text, _)), VariableType::Number(_)) => {
                Err(format!("`{name}` is already a string variable"))
            }
            (Some((VariableType::Number(_), _)), VariableType::Text) => {
                Err(format!("`{name}` is already a numeric variable"))
            }
            (Some((old_type, _)), _) if old_type != new_type => {
                Err(format!("`{name}` is already defined with a different format"))
            }
            _ => Ok(variable),
        }
    }

    /// Returns the type and line number of the most recent definition of `variable`.
    pub fn get_last_definition(&self, variable: VariableId) -> Option<(VariableType, usize)> {
        self.declarations[variable.0].last_definition
    }

    pub fn get_name(&self, variable: VariableId) -> &str {
        &self.declarations[variable.0].name
    }
}

#[derive(Clone, Copy, Debug)]
pub enum VariableValue<'a> {
    Text(&'a [u8]),
    Number(i128),
}

/// The current value of each variable during matching.
pub struct VariableValues<'a> {
    variables: &'a VariableTable,
    /// Each value is tagged with the scope that set it, so that [`Self::clear_local_vars`] takes constant time.
    slots: Vec<Option<(VariableValue<'a>, usize)>>,
    scope: usize,
}

impl<'a> VariableValues<'a> {
    pub fn new(variables: &'a VariableTable) -> Self {
        Self { variables, slots: vec![None; variables.declarations.len()], scope: 0 }
    }

    pub fn set_value(&mut self, variable: VariableId, value: VariableValue<'a>) {
        self.slots[variable.0] = Some((value, self.scope));
    }

    /// Undefines all variables whose names do not start with `$`.
    pub fn clear_local_vars(&mut self) {
        self.scope += 1;
    }

    fn get_value(&self, variable: VariableId) -> Option<VariableValue<'a>> {
        let (value, scope) = self.slots[variable.0]?;
        (scope == self.scope || self.variables.get_name(variable).starts_with('$')).then_some(value)
    }

    pub fn get_string_value(&self, variable: VariableId) -> Result<&'a [u8], String> {
        match self.get_value(variable) {
            Some(VariableValue::Text(text)) => Ok(text),
            _ => Err(format!("the variable `{}` is undefined", self.variables.get_name(variable))),
        }
    }

    pub fn get_numeric_value(&self, variable: VariableId) -> Result<i128, String> {
        match self.get_value(variable) {
            Some(VariableValue::Number(number)) => Ok(number),
            _ => Err(format!("the numeric variable `{}` is undefined", self.variables.get_name(variable))),
        }
    }
}
