//! The pipeline of an address template.

#![no_main]

use config::{Interface, InterfaceFlags};

libfuzzer_sys::fuzz_target!(|pipeline: &str| {
    let addresses =
        ["10.0.0.2/24", "11.0.0.2/32", "0.0.0.0/0", "fd00::2/64", "2a00::1/128", "::/0"];
    let interface = Interface {
        name: "eth0".into(),
        flags: InterfaceFlags { up: true, ..Default::default() },
        addresses: addresses.map(|text| text.parse().expect("a CIDR")).into(),
        is_default: true,
    };
    let _ = config::sockaddr(pipeline, &[interface]);
});
