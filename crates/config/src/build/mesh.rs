//! The server's keys for the service mesh.

use std::time::Duration;

use model::{MeshSettings, Verdict};

use super::{Reader, values};

const HOUR: Duration = Duration::from_secs(3600);
const VERDICTS: [(&str, Verdict); 2] = [("allow", Verdict::Allow), ("deny", Verdict::Deny)];

pub(super) fn settings(reader: &mut Reader) -> MeshSettings {
    let verdict = reader.choice("server.default_intention_policy", &VERDICTS);
    MeshSettings {
        default_verdict: verdict.unwrap_or(Verdict::Allow),
        certificate_lifetime: reader.parse("server.leaf_cert_ttl", lifetime).unwrap_or(72 * HOUR),
    }
}

fn lifetime(text: &str) -> Result<Duration, String> {
    let found = values::duration(text)?;
    let is_sane = (Duration::from_secs(3)..=8760 * HOUR).contains(&found);
    is_sane.then_some(found).ok_or_else(|| format!("{text:?} is not from 3s to 8760h"))
}
