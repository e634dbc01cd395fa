//! One suite for both back ends, and what only etcd has to do.

#[cfg(test)]
mod contract;
mod etcd;
mod relay;

use store::Operation;

fn put(key: &str, value: u32) -> Operation {
    Operation::put(key.into(), &value)
}

fn records(pairs: &[(&str, u32)]) -> store::Records {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}
