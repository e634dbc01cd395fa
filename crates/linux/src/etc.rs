//! The layout that `/etc/hosts` and `/etc/resolv.conf` share.

/// The first word and the others, of each line that has any outside a comment.
pub fn entries(text: &str) -> impl Iterator<Item = (&str, Vec<&str>)> {
    text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter_map(|line| {
        let mut words = line.split(['#', ';']).next()?.split_whitespace();
        Some((words.next()?, words.collect()))
    })
}
