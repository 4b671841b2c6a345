//! The rule names that `-list-rules` prints.

use std::fs;

use passes::{Pass, Registry};

const EMPTY_PASS: Pass = Pass::peephole("empty", "Do nothing", |_, _| Ok(()));

#[test]
fn documents_every_builtin_rule() {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/passes")).unwrap();
    let pages: Vec<String> = entries.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).collect();
    let (registry, mut undocumented) = (Registry::builtin(), Vec::new());
    for pass in registry.passes() {
        let rules = registry.list_rule_names(pass.name);
        assert!(!rules.is_empty(), "{} declares no rules", pass.name);
        let is_documented =
            |rule: &str| pages.iter().any(|page| page.contains(pass.name) && page.contains(&format!("`{rule}`")));
        undocumented.extend(rules.into_iter().filter(|rule| !is_documented(rule)).map(|rule| (pass.name, rule)));
    }
    assert!(undocumented.is_empty(), "docs/passes does not mention {undocumented:?}");
}

#[test]
fn lists_declared_rules_of_user_pass() {
    let listing = Registry::builtin().with_rules(EMPTY_PASS, || vec!["first", "second"]).format_rules().to_string();
    assert!(listing.contains("dead-mi-elimination:\n  erased\n"), "{listing}");
    assert!(listing.ends_with("empty:\n  first\n  second\n"), "{listing}");
}

#[test]
fn drops_rules_of_replaced_pass() {
    let listing = Registry::builtin().with(Pass { name: "machine-cse", ..EMPTY_PASS }).format_rules().to_string();
    assert!(listing.ends_with("machine-cse:\n  (no rules declared)\n"), "{listing}");
}
