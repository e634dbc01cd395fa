//! The parts of an image's name, as Docker finds them.

/// The registry of a name that gives none.
pub(super) const HUB: &str = "docker.io";

/// With a tag or a digest, and without the `https://` that old jobs have.
pub(super) fn complete(image: &str) -> String {
    let image = image.strip_prefix("https://").unwrap_or(image);
    let last = image.rsplit('/').next().unwrap_or_default();
    if last.contains([':', '@']) { image.to_owned() } else { format!("{image}:latest") }
}

/// Whether the registry may have a newer image of this complete name, as far as Nomad assumes.
pub(super) fn is_latest(image: &str) -> bool {
    image.ends_with(":latest")
}

pub(super) fn registry(image: &str) -> &str {
    match image.split_once('/') {
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => host(first),
        _ => HUB,
    }
}

/// Of a key in a credentials file, which may be a URL.
pub(super) fn host(address: &str) -> &str {
    let bare = address.split_once("://").map_or(address, |(_, rest)| rest);
    match bare.split('/').next().unwrap_or_default() {
        "index.docker.io" | "registry-1.docker.io" => HUB,
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_no_tag_and_a_user_is_no_registry() {
        for (image, whole, at) in [
            ("redis", "redis:latest", HUB),
            ("library/redis:7", "library/redis:7", HUB),
            ("index.docker.io/a/b", "index.docker.io/a/b:latest", HUB),
            ("localhost/a@sha256:00", "localhost/a@sha256:00", "localhost"),
            ("https://hub:5000/a", "hub:5000/a:latest", "hub:5000"),
        ] {
            assert_eq!((complete(image).as_str(), registry(whole)), (whole, at));
        }
    }
}
