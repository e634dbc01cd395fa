//! What an artifact's `source` and `options` ask for, in the notation of Nomad's job files.

use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::query::Query;
use super::{Archive, Checksum, Mode};

const FORGES: [&str; 3] = ["github.com/", "gitlab.com/", "bitbucket.org/"];
const USE_HTTP_OR_GIT: &str = "Bowline downloads from http://, https:// and git:: addresses; \
    a bucket's object can be given as a signed https:// address";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub origin: Origin,
    /// What follows `//`: the part of the archive or repository to keep. `*` is its only folder.
    pub part: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Http(Http),
    Git(Git),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Http {
    pub url: String,
    /// One harmless path component, or empty where the address gives none.
    pub file_name: String,
    pub checksum: Option<Checksum>,
    pub archive: Option<Archive>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Git {
    pub url: String,
    pub reference: Option<String>,
    pub depth: Option<u32>,
    /// In base 64.
    pub ssh_key: Option<String>,
}

impl Source {
    /// An option counts as a parameter of the address, and wins over one of the same name.
    pub fn parse(
        text: &str,
        options: &BTreeMap<String, String>,
        mode: Mode,
    ) -> Result<Self, String> {
        if text.contains(char::is_control) {
            return Err("the source holds a control character".into());
        }
        let forced =
            text.split_once("::").filter(|(kind, _)| kind.chars().all(char::is_alphanumeric));
        let (forced, rest) = forced.map_or((None, text), |(kind, rest)| (Some(kind), rest));
        let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut query = Query::new(query, options);
        let (scheme, rest) = address.split_once("://").unwrap_or(("", address));
        let (mut location, mut part) = rest.split_once("//").unwrap_or((rest, ""));
        let is_forge = scheme.is_empty() && FORGES.iter().any(|it| location.starts_with(it));
        if let Some((end, _)) = location.match_indices('/').nth(2).filter(|_| is_forge) {
            // On GitLab, groups nest, so only `//` can end the repository's name.
            if !location.starts_with("gitlab.com/") {
                (location, part) = rest.split_at(end);
            }
        }
        let is_scp = scheme.is_empty() && location.starts_with("git@") && location.contains(':');
        let origin = match (forced, scheme.to_ascii_lowercase().as_str()) {
            (None | Some("git"), "") if is_forge => git(format!("https://{location}"), query)?,
            (None | Some("git"), "") if is_scp => git(location.to_owned(), query)?,
            (Some("git"), "http" | "https" | "ssh") | (None | Some("git"), "git") => {
                git(format!("{scheme}://{location}"), query)?
            }
            (None | Some("http" | "https"), scheme @ ("http" | "https")) => {
                Origin::Http(http(scheme, location, &mut query)?)
            }
            (None | Some("git"), "") => {
                return Err(format!("the source is no address; {USE_HTTP_OR_GIT}"));
            }
            (None | Some("git"), kind) | (Some(kind), _) => {
                return Err(format!(
                    "sources of the kind {kind:?} are not supported; {USE_HTTP_OR_GIT}"
                ));
            }
        };
        let part = part.split('/').filter(|name| !["", "."].contains(name)).map(str::to_owned);
        let source = Self { origin, part: part.collect() };
        source.check(mode).map(|()| source)
    }

    fn check(&self, mode: Mode) -> Result<(), String> {
        let is_tree = match &self.origin {
            Origin::Http(http) => matches!(http.archive, Some(Archive::Zip | Archive::Tar(_))),
            Origin::Git(_) => true,
        };
        let fault = match &self.origin {
            _ if self.part.iter().any(|name| name == "..") => {
                "what follows \"//\" may not hold \"..\""
            }
            _ if !is_tree && !self.part.is_empty() => {
                "\"//\" chooses a part of an archive or a repository, and the source is neither"
            }
            _ if !is_tree && mode == Mode::Dir => {
                "mode \"dir\" needs an archive or a repository; set the option `archive`, or remove `mode`"
            }
            Origin::Http(http) if !is_tree && mode == Mode::Any && http.file_name.is_empty() => {
                "the source gives no file name; set mode = \"file\" and a `destination`"
            }
            Origin::Git(_) if mode == Mode::File && self.part.is_empty() => {
                "mode \"file\" needs a file of the repository; name it after \"//\""
            }
            _ => return Ok(()),
        };
        Err(fault.to_owned())
    }

    /// The name that it has as a single file. It may be empty.
    pub fn file_name(&self) -> &str {
        match (&self.origin, self.part.last()) {
            (_, Some(name)) => name,
            (Origin::Http(http), None) => match http.archive {
                Some(Archive::OneFile(_)) => {
                    let stem = Archive::of_file(&http.file_name).map(|(stem, _)| stem);
                    stem.filter(|stem| is_file_name(stem)).unwrap_or(&http.file_name)
                }
                _ => &http.file_name,
            },
            (Origin::Git(_), None) => "",
        }
    }
}

/// Without the password and the parameters, which may be secret.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Origin::Http(Http { url, .. }) | Origin::Git(Git { url, .. })) = &self.origin;
        let url = url.split_once('?').map_or(url.as_str(), |(address, _)| address);
        let Some((scheme, rest)) = url.split_once("://") else { return f.write_str(url) };
        let authority = rest.split('/').next().unwrap_or_default();
        write!(f, "{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
    }
}

fn http(scheme: &str, location: &str, query: &mut Query) -> Result<Http, String> {
    let last = location.split_once('/').and_then(|(_, path)| path.rsplit('/').next());
    let own_name = percent_decode_str(last.unwrap_or_default()).decode_utf8_lossy().into_owned();
    let archive = match query.take("archive").as_deref() {
        None | Some("true") => Archive::of_file(&own_name).map(|(_, archive)| archive),
        Some("false" | "-") => None,
        Some(kind) => Some(Archive::named(kind)?),
    };
    let file_name = match query.take("filename") {
        Some(name) if is_file_name(&name) => name,
        Some(name) => return Err(format!("the `filename` {name:?} is not a file's name")),
        None => Some(own_name).filter(|name| is_file_name(name)).unwrap_or_default(),
    };
    let checksum = query.take("checksum").map(|text| Checksum::parse(&text)).transpose()?;
    let url = format!("{scheme}://{location}{}", query.rest()).replace(' ', "%20");
    Ok(Http { url, file_name, checksum, archive })
}

fn git(url: String, mut query: Query) -> Result<Origin, String> {
    let reference = query.take("ref");
    if let Some(odd) =
        reference.as_ref().filter(|it| it.starts_with(['-', '+']) || it.contains(':'))
    {
        return Err(format!("the `ref` {odd:?} is no branch, tag or commit"));
    }
    let depth = query.take("depth").map(|text| {
        text.parse::<u32>().map_err(|_| format!("the `depth` {text:?} is not a number of commits"))
    });
    let (depth, ssh_key) = (depth.transpose()?.filter(|depth| *depth > 0), query.take("sshkey"));
    match query.first_left() {
        Some(name) => {
            Err(format!("a git source has no option {name:?}; it takes ref, depth and sshkey"))
        }
        None => Ok(Origin::Git(Git { url, reference, depth, ssh_key })),
    }
}

fn is_file_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['/', '\0'])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Source, String> {
        Source::parse(text, &BTreeMap::new(), Mode::Any)
    }

    #[test]
    fn each_spelling_of_a_repository_gives_its_address_and_part() {
        for (text, address, part) in [
            ("github.com/acme/site", "https://github.com/acme/site", ""),
            ("github.com/acme/site/docs/en", "https://github.com/acme/site", "docs/en"),
            ("gitlab.com/acme/web/site//docs", "https://gitlab.com/acme/web/site", "docs"),
            ("git@forge.test:acme/site.git//docs?ref=v1", "git@forge.test:acme/site.git", "docs"),
            ("git::https://forge.test/site.git?depth=1", "https://forge.test/site.git", ""),
        ] {
            let source = parse(text).unwrap();
            assert!(matches!(&source.origin, Origin::Git(git) if git.url == address), "{source:?}");
            assert_eq!(source.part.join("/"), part);
        }
    }

    #[test]
    fn our_parameters_are_taken_out_and_the_servers_are_kept_as_written() {
        let options = BTreeMap::from([("a b".to_owned(), "&".to_owned())]);
        let text = "https://me:pw@files.test/a%20b.gz?sig=x%2fy&archive=false";
        let source = Source::parse(text, &options, Mode::Any).unwrap();
        let Origin::Http(http) = &source.origin else { panic!("{source:?}") };
        assert_eq!(http.url, "https://me:pw@files.test/a%20b.gz?sig=x%2fy&a%20b=%26");
        assert_eq!((http.archive, source.file_name()), (None, "a b.gz"));
        assert_eq!(source.to_string(), "https://files.test/a%20b.gz");
    }

    #[test]
    fn what_cannot_be_downloaded_says_why() {
        for (text, cause) in [
            ("s3::https://s3.test/a", "\"s3\" are not supported"),
            ("git::file:///etc", "\"file\" are not supported"),
            ("/etc/passwd", "no address"),
            ("http://files.test/", "no file name"),
            ("http://files.test/%2e%2e", "no file name"),
            ("http://files.test/a?checksum=sha256:ab", "64 hex digits"),
            ("http://files.test/a?archive=rar", "unknown `archive`"),
            ("http://files.test/a.zip//../b", "may not hold"),
            ("github.com/a/b?ref=--upload-pack=x", "no branch"),
            ("github.com/a/b?reff=main", "no option \"reff\""),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}: {:?}", parse(text));
        }
    }
}
