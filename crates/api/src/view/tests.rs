use serde_json::json;

use super::*;

#[test]
fn nulls_and_unknown_fields_are_passed_over() {
    let text = json!({
        "ID": "a1", "TaskStates": null, "Job": null, "Resources": null, "Novelty": 1,
        "CreateTime": 1_700_000_000_123_456_789_i64,
        "AllocatedResources": {"Shared": {"Networks": null, "Ports": [{"Value": 80, "To": -1}]}},
    });
    let alloc: Allocation = serde_json::from_str(&text.to_string()).unwrap();
    assert_eq!(alloc.stub.id, "a1");
    assert_eq!(alloc.stub.create_time, 1_700_000_000_123_456_789);
    assert_eq!(alloc.stub.allocated_resources.shared.ports[0].inner(), 80);
}

#[test]
fn a_frame_carries_any_bytes_and_a_heartbeat_is_empty() {
    assert_eq!(serde_json::to_string(&LogFrame::default()).unwrap(), "{}");
    let frame = LogFrame::new("alloc/logs/t.stdout.0", b"\xff\n", 2);
    assert_eq!(json!(frame), json!({"Data": "/wo=", "File": "alloc/logs/t.stdout.0", "Offset": 2}));
}

#[test]
fn a_placement_failure_counts_nodes_and_further_allocations() {
    let metrics = Metrics::from(&model::PlacementFailure {
        unplaced: 3,
        nodes_in_pool: 5,
        nodes_available: [("east".into(), 4), ("west".into(), 0)].into(),
        filtered: [("missing drivers".into(), 1)].into(),
        exhausted: [("cpu".into(), 1), ("memory".into(), 2)].into(),
    });
    let counts = (metrics.nodes_evaluated, metrics.nodes_filtered, metrics.nodes_exhausted);
    assert_eq!((counts, metrics.coalesced_failures), ((4, 1, 3), 2));
}
