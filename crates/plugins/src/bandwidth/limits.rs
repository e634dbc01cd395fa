//! The bandwidth plugin's configuration, as token buckets.

use cni::Call;
use netlink::route::TokenBucket;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;

/// A packet waits at most this fraction of a second: 25 ms.
const WAITS_PER_SECOND: u64 = 40;
const NANOSECONDS_PER_TICK: u64 = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    #[serde(flatten)]
    own: Written,
    runtimeconfig: RuntimeConfig,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuntimeConfig {
    bandwidth: Written,
}

/// In bits, and bits a second.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Written {
    ingressrate: Option<u64>,
    ingressburst: Option<u64>,
    egressrate: Option<u64>,
    egressburst: Option<u64>,
    shapedsubnets: Vec<Value>,
    unshapedsubnets: Vec<Value>,
}

/// Each as the container sees it. None is unlimited.
pub(super) struct Limits {
    pub(super) ingress: Option<TokenBucket>,
    pub(super) egress: Option<TokenBucket>,
}

impl Limits {
    pub(super) fn read(call: &Call) -> Result<Self, Error> {
        let Config { own, runtimeconfig } = call.parse()?;
        let it = if own == Written::default() { runtimeconfig.bandwidth } else { own };
        Error::refuse(&[
            ("shapedSubnets", !it.shapedsubnets.is_empty()),
            ("unshapedSubnets", !it.unshapedsubnets.is_empty()),
        ])?;
        Ok(Self {
            ingress: bucket("ingress", it.ingressrate, it.ingressburst)?,
            egress: bucket("egress", it.egressrate, it.egressburst)?,
        })
    }

    pub(super) fn is_unlimited(&self) -> bool {
        self.ingress.is_none() && self.egress.is_none()
    }
}

fn bucket(way: &str, rate: Option<u64>, burst: Option<u64>) -> Result<Option<TokenBucket>, Error> {
    let refuse = |why| Err(Error::Config(why));
    let (rate, burst) = match (rate.unwrap_or(0), burst.unwrap_or(0)) {
        (0, 0) => return Ok(None),
        (..8, _) | (_, ..8) => {
            return refuse(format!("set both {way}Rate and {way}Burst, to 8 or more, or neither"));
        }
        (rate, burst) => (rate / 8, burst / 8),
    };
    if burst >= u32::MAX.into() {
        return refuse(format!("{way}Burst is 4 GiB or more; make it smaller"));
    }
    // Whole microseconds, so that the reference plugin's CHECK arrives at the same number.
    let ticks = (burst * 1_000_000 / rate).max(1) * 1000 / NANOSECONDS_PER_TICK;
    let capped = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
    Ok(Some(TokenBucket {
        rate,
        ticks: capped(ticks),
        limit: capped(rate / WAITS_PER_SECOND + burst),
    }))
}

/// Where our numbers stop at their largest, the reference plugin's wrap around. And the kernel
/// gives ticks back rounded.
pub(super) fn matches(found: Option<TokenBucket>, wanted: TokenBucket) -> bool {
    found.is_some_and(|found| {
        found.rate == wanted.rate && (found.limit == wanted.limit || wanted.limit == u32::MAX)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_has_the_reference_plugins_numbers() {
        let expected = TokenBucket { rate: 1_000_000, ticks: 1_562_500, limit: 125_000 };
        assert_eq!(bucket("ingress", Some(8_000_000), Some(800_000)).unwrap(), Some(expected));
    }

    #[test]
    fn containerds_burst_does_not_wrap_around() {
        let found = bucket("egress", Some(1_000_000), Some(u32::MAX.into())).unwrap().unwrap();
        assert_eq!(found.ticks, u32::MAX);
    }

    #[test]
    fn a_rate_needs_a_burst_that_fits() {
        for (rate, burst) in [(Some(8), None), (None, Some(8)), (Some(8), Some(u64::MAX))] {
            assert!(bucket("egress", rate, burst).unwrap_err().to_string().contains("egressBurst"));
        }
    }
}
