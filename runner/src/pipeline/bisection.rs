//! The state of `-opt-bisect-limit`.

use std::io::{Result, Write};

use itertools::Itertools;
use passes::{Context, Pass};

pub struct Bisection {
    limit: u64,
    remaining: u64,
    /// A description of the most recent rewrite.
    last_rewrite: Option<String>,
}

fn are_all_optional(passes: &[&Pass]) -> bool {
    passes.iter().all(|pass| pass.is_optional)
}

impl Bisection {
    /// A negative `limit` allows every rewrite.
    pub fn new(limit: i64) -> Bisection {
        let limit = u64::try_from(limit).unwrap_or(u64::MAX);
        Bisection { limit, remaining: limit, last_rewrite: None }
    }

    /// Allows the remaining rewrites in `context`.
    pub fn grant_budget(&self, context: &mut Context) {
        context.budget = Some(self.remaining);
    }

    /// Counts the rewrites that `context` has made in `function_name` since [`Self::grant_budget`].
    pub fn count_native_rewrites(&mut self, context: &mut Context, function_name: &str) {
        self.remaining = context.budget.unwrap_or(0);
        if let Some((pass, rule)) = context.last_rewrite.take() {
            self.last_rewrite = Some(format!("{pass} - {rule}, in '{function_name}'"));
        }
    }

    /// Returns true if llc's `passes` are optional and no rewrite remains.
    pub fn should_skip_llc_passes(&self, passes: &[&Pass]) -> bool {
        self.remaining == 0 && are_all_optional(passes)
    }

    /// Counts the changes of llc's `passes` as one rewrite, if they are optional.
    pub fn count_llc_rewrite(&mut self, passes: &[&Pass]) {
        if are_all_optional(passes) {
            self.remaining -= 1;
            self.last_rewrite = Some(format!("all of {}", passes.iter().map(|pass| pass.name).format(",")));
        }
    }

    /// Returns the number of rewrites so far, and a description of the last one.
    pub fn get_last_rewrite(&self) -> (u64, Option<String>) {
        (self.limit - self.remaining, self.last_rewrite.clone())
    }

    pub fn write_report(&self, stderr: &mut dyn Write) -> Result<()> {
        let rewrite_count = self.limit - self.remaining;
        let status = if self.remaining == 0 { "the limit is reached" } else { "there are no more" };
        match &self.last_rewrite {
            Some(last_rewrite) => writeln!(stderr, "BISECT: rewrite {rewrite_count} is {last_rewrite}; {status}"),
            None => writeln!(stderr, "BISECT: no rewrite was made; {status}"),
        }
    }
}
