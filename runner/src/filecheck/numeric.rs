//! Numeric substitution blocks: `[[#%x, NAME: == EXPRESSION]]`, in which each component is optional.

use super::expression_format::ExpressionFormat;
use super::limits::MAX_NESTING_DEPTH;
use super::variables::{VariableId, VariableTable, VariableType, VariableValues, parse_variable};

type BinaryOperator = fn(i128, i128) -> Option<i128>;

const FUNCTIONS: [(&str, BinaryOperator); 6] = [
    ("add", i128::checked_add),
    ("sub", i128::checked_sub),
    ("mul", i128::checked_mul),
    ("div", i128::checked_div),
    ("max", |a, b| Some(a.max(b))),
    ("min", |a, b| Some(a.min(b))),
];

#[derive(Debug)]
enum PostfixOp {
    Literal(i128),
    Variable(VariableId),
    BinaryOp(BinaryOperator),
}

/// An expression in postfix order, so that evaluation does not recurse.
#[derive(Debug)]
pub struct Expression(Vec<PostfixOp>);

impl Expression {
    pub fn evaluate_expression(&self, values: &VariableValues) -> Result<i128, String> {
        let mut stack = Vec::new();
        let mut top = 0;
        for op in &self.0 {
            let value = match op {
                PostfixOp::Literal(number) => *number,
                PostfixOp::Variable(variable) => values.get_numeric_value(*variable)?,
                PostfixOp::BinaryOp(operator) => {
                    let lhs = stack.pop().expect("an operator follows its two operands");
                    top = operator(lhs, top).ok_or("an expression overflows or divides by zero")?;
                    continue;
                }
            };
            stack.push(std::mem::replace(&mut top, value));
        }
        Ok(top)
    }
}

/// The contents of `[[#...]]`.
pub struct NumericBlock {
    pub format: ExpressionFormat,
    pub defined_variable: Option<VariableId>,
    /// If `None`, the block matches any number.
    pub expression: Option<Expression>,
}

impl NumericBlock {
    /// Parses a block on `line` of the check file, or on the command line if `line` is 0.
    pub fn parse_numeric_substitution_block(
        text: &str,
        line: usize,
        variables: &mut VariableTable,
    ) -> Result<Self, String> {
        let (explicit_format, text) = match text.split_once(',') {
            Some((format, rest)) if !format.contains('(') => {
                let format_error = || format!("`{format}` is not a format such as %u, %d, %x or %#.8X");
                (Some(ExpressionFormat::parse_format_specifier(format.trim()).ok_or_else(format_error)?), rest)
            }
            _ => (None, text),
        };
        let (name, text) = text.split_once(':').map_or((None, text), |(name, rest)| (Some(name.trim()), rest));
        let mut parser = Parser { rest: text.trim(), line, variables, ops: Vec::new(), formats: Vec::new() };
        if !parser.rest.is_empty() {
            parser.consume_token("==");
            parser.parse_expression(0)?;
            if !parser.rest.is_empty() {
                return Err(format!("unexpected `{}` in an expression", parser.rest));
            }
        }
        let Parser { ops, mut formats, .. } = parser;
        formats.dedup();
        if explicit_format.is_none() && formats.len() > 1 {
            return Err("the variables of the expression differ in format; specify one, as in [[#%x,A+B]]".into());
        }
        let format = explicit_format.or(formats.pop()).unwrap_or(ExpressionFormat::UNSIGNED);
        let defined_variable =
            name.map(|name| variables.define_variable(name, VariableType::Number(format), line)).transpose()?;
        Ok(Self { format, defined_variable, expression: (!ops.is_empty()).then_some(Expression(ops)) })
    }
}

struct Parser<'a> {
    rest: &'a str,
    line: usize,
    variables: &'a mut VariableTable,
    ops: Vec<PostfixOp>,
    /// The format of each variable in the expression.
    formats: Vec<ExpressionFormat>,
}

impl Parser<'_> {
    fn consume_token(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect_token(&mut self, token: &str) -> Result<(), String> {
        self.consume_token(token).ok_or_else(|| format!("expected `{token}` in an expression"))
    }

    fn parse_expression(&mut self, depth: usize) -> Result<(), String> {
        if depth > MAX_NESTING_DEPTH {
            return Err(format!("an expression is nested more than {MAX_NESTING_DEPTH} levels deep"));
        }
        self.parse_numeric_operand(depth)?;
        loop {
            let operator: BinaryOperator = match () {
                () if self.consume_token("+") => i128::checked_add,
                () if self.consume_token("-") => i128::checked_sub,
                () => return Ok(()),
            };
            self.parse_numeric_operand(depth)?;
            self.ops.push(PostfixOp::BinaryOp(operator));
        }
    }

    fn parse_numeric_operand(&mut self, depth: usize) -> Result<(), String> {
        if self.consume_token("(") {
            self.parse_expression(depth + 1)?;
            return self.expect_token(")");
        }
        let op = match parse_variable(self.rest) {
            None => PostfixOp::Literal(self.parse_literal()?),
            Some((name, rest)) => {
                self.rest = rest;
                if self.consume_token("(") {
                    self.parse_call_expr(name, depth)?
                } else {
                    self.parse_numeric_variable_use(name)?
                }
            }
        };
        self.ops.push(op);
        Ok(())
    }

    fn parse_call_expr(&mut self, name: &str, depth: usize) -> Result<PostfixOp, String> {
        let function = FUNCTIONS.iter().find(|(function_name, _)| *function_name == name);
        let (_, operator) = function.ok_or_else(|| format!("unknown function `{name}`"))?;
        for separator in [",", ")"] {
            self.parse_expression(depth + 1)?;
            self.expect_token(separator)?;
        }
        Ok(PostfixOp::BinaryOp(*operator))
    }

    fn parse_numeric_variable_use(&mut self, name: &str) -> Result<PostfixOp, String> {
        if name.starts_with('@') {
            if name != "@LINE" || self.line == 0 {
                return Err(format!("the pseudo variable `{name}` is undefined"));
            }
            self.formats.push(ExpressionFormat::UNSIGNED);
            return Ok(PostfixOp::Literal(self.line as i128));
        }
        let variable = self.variables.get_or_insert_variable(name);
        self.formats.push(match self.variables.get_last_definition(variable) {
            Some((_, line)) if line == self.line && line != 0 => {
                return Err(format!("the numeric variable `{name}` is used in the check that defines it"));
            }
            Some((VariableType::Number(format), _)) => format,
            _ => ExpressionFormat::UNSIGNED,
        });
        Ok(PostfixOp::Variable(variable))
    }

    fn parse_literal(&mut self) -> Result<i128, String> {
        let sign = if self.consume_token("-") { -1 } else { 1 };
        let (token, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_alphanumeric).count());
        let (radix, digits) = match token.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &token[2..]),
            [b'0', b'b' | b'B', ..] => (2, &token[2..]),
            [b'0', b'o', ..] => (8, &token[2..]),
            [b'0', ..] => (8, token),
            _ => (10, token),
        };
        let number = i128::from_str_radix(digits, radix)
            .map_err(|_| format!("expected a variable or a number of up to 128 bits at `{}`", self.rest))?;
        self.rest = rest;
        Ok(sign * number)
    }
}
