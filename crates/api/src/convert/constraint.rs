//! The `constraint` block.

use model::{Constraint, Node, Operator, Text, VersionRange, VersionSyntax};

use super::field::Field;
use crate::job as wire;

const MAX_CONSTRAINTS: usize = 1000;

/// The constraints of the job or group at `owner`.
pub(super) fn read_all(constraints: &[wire::Constraint], owner: &Field) -> Vec<Constraint> {
    placed(constraints, owner).map(|(constraint, _)| constraint).collect()
}

pub(super) fn read_of_task(constraints: &[wire::Constraint], task: &Field) -> Vec<Constraint> {
    let check = |(constraint, at): (Constraint, Field)| {
        if matches!(constraint.operator, Operator::DistinctHosts | Operator::DistinctProperty) {
            let message = format!("`{}` cannot be set on a task", constraint.operator);
            at.error(message, "Move it to the group or the job.".to_owned());
        }
        constraint
    };
    placed(constraints, task).map(check).collect()
}

/// Those that count, each with its place among all.
fn placed<'a>(
    constraints: &[wire::Constraint],
    owner: &Field<'a>,
) -> impl Iterator<Item = (Constraint, Field<'a>)> {
    let items = owner.key("Constraints").items("constraints", constraints, MAX_CONSTRAINTS);
    items.into_iter().filter_map(|(constraint, at)| {
        if is_added_by_nomad(constraint) {
            let target = &constraint.l_target;
            let message = format!("the constraint on {target} has no effect: that is built in");
            at.warn(message, "Nomad adds it to the jobs that it stores. Remove it.".to_owned());
            return None;
        }
        Some((read("constraint", constraint, &at), at))
    })
}

/// Whether it asks for Consul, or for the plugins of bridge mode, which no node here needs.
fn is_added_by_nomad(constraint: &wire::Constraint) -> bool {
    let target = Text::from(&constraint.l_target);
    let Some(name) = target.as_reference() else { return false };
    match name.strip_prefix("attr.plugins.cni.version.") {
        Some("bridge" | "firewall" | "host-local" | "loopback" | "portmap") => {
            constraint.r_target == ">= 0.4.0"
        }
        _ => matches!(name, "attr.consul.version" | "attr.consul.grpc"),
    }
}

/// `block` is what the job file calls it.
pub(super) fn read(block: &str, constraint: &wire::Constraint, at: &Field) -> Constraint {
    let wire::Constraint { l_target, r_target, operand } = constraint;
    let operator = match operand.as_str() {
        "" | "==" | "is" => Operator::Equal,
        "not" => Operator::NotEqual,
        "set_contains_all" => Operator::SetContains,
        word => at.key("Operand").word(&format!("{block} operator"), word),
    };
    let (attribute, value) = (Text::from(l_target), Text::from(r_target));
    check_reference(&attribute, &at.key("LTarget"));
    check_reference(&value, &at.key("RTarget"));
    if l_target.is_empty() && operator != Operator::DistinctHosts {
        at.error(format!("the {block} has no `attribute`"), None);
    }
    if value.as_reference().is_none()
        && let Some(cause) = value_fault(operator, r_target)
    {
        at.key("RTarget").error(format!("the value {r_target:?} of `{operator}` {cause}"), None);
    }
    Constraint { attribute, operator, value }
}

fn value_fault(operator: Operator, value: &str) -> Option<String> {
    let unless = |valid: bool, cause: &str| (!valid).then(|| cause.to_owned());
    let range = |syntax| {
        let valid = VersionRange::parse(value, syntax).is_some();
        unless(valid, "is not a version range such as \">= 1.2, < 2\"")
    };
    match operator {
        Operator::Regexp => regexp::Regexp::new(value)
            .err()
            .map(|cause| format!("is not a regular expression: {cause}")),
        Operator::Version => range(VersionSyntax::Loose),
        Operator::Semver => range(VersionSyntax::Semver),
        Operator::IsSet | Operator::IsNotSet => {
            unless(value.is_empty(), "would be ignored; remove it")
        }
        Operator::DistinctHosts => {
            unless(["", "true", "false"].contains(&value), "must be true or false")
        }
        Operator::DistinctProperty => unless(
            value.is_empty() || value.parse::<u32>().is_ok_and(|count| count > 0),
            "must be a count of 1 or more",
        ),
        Operator::SetContains | Operator::SetContainsAny => unless(!value.is_empty(), "is empty"),
        Operator::Equal
        | Operator::NotEqual
        | Operator::Less
        | Operator::LessOrEqual
        | Operator::Greater
        | Operator::GreaterOrEqual => None,
    }
}

/// A reference that no node could ever have is a slip, not a reason to stay blocked.
pub(super) fn check_reference(text: &Text, at: &Field) {
    let Some(name) = text.as_reference() else { return };
    match name.trim().split_once('.').unwrap_or((name, "")) {
        ("attr" | "meta", key) if !key.is_empty() => {}
        ("node", field) if Node::FIELDS.contains(&field) => {}
        ("node", field) => at.unknown("node field", field, Node::FIELDS.into_iter()),
        (root, _) => {
            at.unknown("kind of node property", root, ["attr", "meta", "node"].into_iter())
        }
    }
}
