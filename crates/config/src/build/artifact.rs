//! The `client.artifact` block.

use model::artifact::Limits;

use super::{Reader, values};

pub(super) fn build(reader: &mut Reader) -> Limits {
    let (merged, default) = (reader.merged, Limits::default());
    let key = |name| format!("client.artifact.{name}");
    let mut duration = |name| reader.parse(&key(name), values::duration);
    let (http_timeout, git_timeout) = (duration("http_read_timeout"), duration("git_timeout"));
    let mut size = |name| reader.parse(&key(name), bytes);
    let variables = merged.text(&key("set_environment_variables")).unwrap_or_default();
    Limits {
        http_timeout: http_timeout.unwrap_or(default.http_timeout),
        git_timeout: git_timeout.unwrap_or(default.git_timeout),
        http_bytes: size("http_max_size").unwrap_or(default.http_bytes),
        unpacked_bytes: size("decompression_size_limit").unwrap_or(default.unpacked_bytes),
        unpacked_files: (merged.limit(&key("decompression_file_count_limit")))
            .unwrap_or(default.unpacked_files),
        variables: values::comma_list(variables).map(str::to_owned).collect(),
    }
}

/// Such as `500MB` or `2 GiB`.
fn bytes(text: &str) -> Result<u64, String> {
    let (number, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = unit.trim().to_ascii_lowercase();
    let unit = unit.strip_suffix('b').unwrap_or(&unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_u64), |prefix| (prefix, 1024));
    let power = ["", "k", "m", "g", "t"].iter().zip(0..).find(|(it, _)| **it == prefix);
    let size =
        power.zip(number.parse().ok()).and_then(|((_, power), it)| base.pow(power).checked_mul(it));
    size.ok_or_else(|| format!("{text:?} is not a size such as \"500MB\" or \"2GiB\""))
}
