//! Every function's name, and those that are refused.

mod call;
mod catalog;
mod collections;
mod encoding;
mod keys;
mod numbers;
mod sources;
mod text;
mod time;
mod toml;
mod yaml;

use std::ops::RangeInclusive;

use gotmpl::Value;

pub(crate) use call::Call;

/// An error names no value, which may be a secret.
pub(crate) type Result<T = Value> = std::result::Result<T, String>;

/// A name, how many arguments it takes, and what it does.
pub(crate) type Function = (&'static str, RangeInclusive<usize>, fn(&Call) -> Result);

const ANY: usize = usize::MAX;

/// The engine has these itself.
const OF_GO: &str = "and or not eq ne lt le gt ge len slice print println call html js urlquery";

const REFUSED: [(&str, &str); 3] = [
    (
        "secret secrets pkiCert",
        "Bowline does not talk to Vault. Store the secret with `bowline var put`, and read it with \
         `nomadVar`.",
    ),
    (
        "connect caLeaf caRoots peerings partitions exportedServices importedServices",
        "Bowline's own catalog has no such thing.",
    ),
    ("plugin writeToFile", "A template runs no programs, and writes only its `destination`."),
];

fn all() -> impl Iterator<Item = &'static Function> {
    [
        sources::ALL,
        catalog::ALL,
        keys::ALL,
        text::ALL,
        collections::ALL,
        numbers::ALL,
        encoding::ALL,
    ]
    .into_iter()
    .flatten()
}

/// `None` is one of the engine's own. An error has a message and a cure.
pub(crate) fn find(
    name: &str,
    arguments: usize,
) -> std::result::Result<Option<&'static Function>, (String, Option<String>)> {
    let is_in = |names: &str| names.split(' ').any(|known| known == name);
    let unsupported =
        || format!("the function `{name}` is not supported by this version of Bowline");
    if is_in(OF_GO) {
        return Ok(None);
    }
    if let Some((_, cure)) = REFUSED.iter().find(|(names, _)| is_in(names)) {
        return Err((unsupported(), Some((*cure).to_owned())));
    }
    let Some(function) = all().find(|function| function.0 == name) else {
        let prefixed = format!("sprig_{name}");
        let known = || all().map(|function| function.0).chain(OF_GO.split(' '));
        let meant = if known().any(|known| known == prefixed) { &prefixed } else { name };
        let is_nomads = name.starts_with("sprig_") || name.starts_with("spew_");
        let message = if is_nomads { unsupported() } else { format!("unknown function `{name}`") };
        let escape = "If this text is meant for another program, set `left_delimiter` and \
                      `right_delimiter`.";
        let help = diagnostic::did_you_mean(meant, known());
        return Err((message, help.or_else(|| (!is_nomads).then(|| escape.to_owned()))));
    };
    let wanted = match (*function.1.start(), *function.1.end()) {
        _ if function.1.contains(&arguments) => return Ok(Some(function)),
        (1, 1) => "1 argument".to_owned(),
        (least, ANY) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err((format!("`{name}` takes {wanted}, and is given {arguments}"), None))
}
