//! The same JSON as a network's configuration, and as a plugin's result.

#![no_main]

use cni::{Attachment, NetworkList, Runtime, Success, Version};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if let Ok(list) = NetworkList::parse(text) {
        list.has_capability("portMappings");
        plugins::unused_keys(&list, |_| true);
        plugins::routed_subnets(&list);
        plugins::lease_folders(&list).for_each(drop);
        for call in Runtime::default().calls(&list, &Attachment::default()) {
            let _ = call.valid_attachments();
        }
    }
    let Ok(object) = serde_json::from_slice(text) else { return };
    let Ok(result) = Success::from_json(&object, Version::V1_0_0) else { return };
    result.addresses("eth0").for_each(drop);
    for &version in Version::ALL {
        let Ok(serde_json::Value::Object(written)) = result.to_json(version) else { continue };
        let read = Success::from_json(&written, version).expect("what was written can be read");
        assert!(version < Version::V1_0_0 || read == result);
    }
});
