//! Namespaces, node pools, and the kinds of job beyond service and batch.

mod partitions;

/// Adds `text` to the `job` block.
fn with(job: &str, text: &str) -> String {
    job.replacen('{', &format!("{{\n  {text}"), 1)
}
