//! An expression of the API's `filter` parameter.

#![no_main]

use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(filter) = text.parse::<filter::Filter>() else { return };
    let _ = filter.passes(&json!({
        "Name": "wéb", "Count": -3, "Share": 0.5, "Stop": false, "Parent": null,
        "Tags": ["a", "b"], "Meta": {"k": "v"}, "Groups": [{"Name": "g", "Ports": [80, 443]}],
    }));
});
