use model::Job;

use crate::build::*;
use crate::world::{World, reasons};

#[test]
fn operators_decide_as_nomad_does() {
    let node = node_with(1, |node| {
        node.attributes.insert("kernel.name".into(), "linux".into());
        let meta = [("n", "10"), ("set", "a, b,c"), ("v", "1.3.0-beta1"), ("pattern", "^lin")];
        node.meta = meta.map(|(key, value)| (key.into(), value.into())).into();
    });
    for (left, operator, right, holds) in [
        ("${attr.kernel.name}", "=", "linux", true),
        ("linux", "=", "${attr.kernel.name}", true),
        ("os-${attr.kernel.name}", "=", "os-linux", true),
        ("${node.unique.name}", "=", "node2", false),
        ("${meta.n}", "=", "10.0", false),
        ("${meta.absent}", "=", "${meta.missing}", false),
        ("${meta.absent}", "!=", "a", true),
        ("${meta.absent}", "!=", "${meta.missing}", false),
        ("${meta.n}", "!=", "10", false),
        ("${meta.n}", ">", "9", true),
        ("${meta.n}", ">", "9.5", true),
        ("${meta.n}", ">", "9x", false),
        ("${meta.n}", ">=", "10", true),
        ("${meta.n}", "<", "10", false),
        ("${meta.n}", "<=", "1e1", true),
        ("9007199254740993", ">", "9007199254740992", true),
        ("${meta.absent}", "<", "a", false),
        ("${attr.kernel.name}", "regexp", "in.x", true),
        ("${attr.kernel.name}", "regexp", "^in", false),
        ("${attr.kernel.name}", "regexp", "${meta.pattern}", true),
        ("${attr.kernel.name}", "regexp", "(", false),
        ("${attr.kernel.name}", "regexp", "((x?){1000}){1000}", false),
        ("${meta.absent}", "regexp", "", false),
        ("${meta.set}", "set_contains", "b ,a", true),
        ("${meta.set}", "set_contains", "a,d", false),
        ("${meta.set}", "set_contains_any", "d, b", true),
        ("${meta.set}", "set_contains_any", "d,e", false),
        ("${meta.n}", "version", ">= 9.1, < 11", true),
        ("${meta.v}", "version", ">= 1.0", false),
        ("${meta.v}", "semver", ">= 1.0.0", true),
        ("${meta.n}", "is_set", "", true),
        ("${node.class}", "is_set", "", true),
        ("${meta.absent}", "is_set", "", false),
        ("${meta.absent}", "is_not_set", "", true),
        ("${meta.n}", "is_not_set", "", false),
    ] {
        let constraint = constraint(left, operator, right);
        let text = constraint.to_string();
        let plan = World::of([node.clone()]).run(Job { constraints: vec![constraint], ..web(1) });
        assert_eq!(reasons(&plan), Vec::from_iter((!holds).then_some(&text)), "{text}");
    }
}

#[test]
fn a_tasks_constraint_binds_its_group_and_no_other() {
    let mut picky = group("picky", 1);
    picky.tasks[0].constraints.push(constraint("${meta.gpu}", "is_set", ""));
    let plan = World::of([node(1)]).run(job("web", [picky, group("app", 1)]));
    assert_eq!((plan.steps.len(), reasons(&plan)), (1, vec!["${meta.gpu} is_set"]));
}

#[test]
fn distinct_hosts_covers_the_job_or_only_its_group() {
    let distinct = |value| vec![constraint("", "distinct_hosts", value)];
    let two_groups = || job("web", [group("a", 2), group("b", 2)]);
    let run = |job| World::of((1..=3).map(node)).run(job);

    let plan = run(Job { constraints: distinct("true"), ..two_groups() });
    assert_eq!(plan.steps.len(), 3);
    assert_eq!(plan.failures["b"].filtered, [("distinct_hosts".into(), 3)].into());

    let mut each = two_groups();
    each.groups.iter_mut().for_each(|group| group.constraints = distinct("true"));
    assert_eq!(run(each).steps.len(), 4);
    assert_eq!(run(Job { constraints: distinct("false"), ..two_groups() }).steps.len(), 4);
}

#[test]
fn distinct_property_limits_each_value_and_needs_the_property() {
    let mut world = World::of([in_rack(1, "a"), in_rack(2, "a"), in_rack(3, "b"), node(4)]);
    let constraints = vec![constraint("${meta.rack}", "distinct_property", "2")];
    let plan = world.run(Job { constraints, ..job("web", [group("a", 3), group("b", 2)]) });
    assert_eq!(plan.steps.len(), 4);
    assert_eq!(
        reasons(&plan),
        [
            "distinct_property: ${meta.rack}=a used by 2 allocs",
            "distinct_property: ${meta.rack}=b used by 2 allocs",
            "missing property \"${meta.rack}\"",
        ]
    );
}
