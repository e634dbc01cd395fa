//! Traffic control: token buckets, and sending what a link receives through another link.

use super::Routing;
use crate::message::{Attributes, CREATE, EXCLUSIVE, Message, array};
use crate::{During, Errno, Error, tolerate};

const NEW_QDISC: u16 = 36;
const DELETE_QDISC: u16 = 37;
const GET_QDISC: u16 = 38;
const NEW_FILTER: u16 = 44;
const GET_FILTER: u16 = 46;

const KIND: u16 = 1;
const OPTIONS: u16 = 2;
const BUCKET_PARAMETERS: u16 = 1;
const BUCKET_RATE: u16 = 4;
const FILTER_CLASS: u16 = 1;
const FILTER_SELECTOR: u16 = 5;
const FILTER_ACTIONS: u16 = 7;
const MIRROR_PARAMETERS: u16 = 2;

const HEADER: usize = 20;
const ROOT: u32 = 0xffff_ffff;
const INGRESS: u32 = 0xffff_fff1;
const BUCKET_HANDLE: u32 = 0x1_0000;
const INGRESS_HANDLE: u32 = 0xffff_0000;
const ETHERNET: u8 = 1;
const ALL_PROTOCOLS: u16 = 3;
const TERMINAL: u8 = 1;
const STOLEN: u32 = 4;
const EGRESS_REDIRECT: u32 = 1;

/// A `tbf` qdisc.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TokenBucket {
    /// Bytes a second.
    pub rate: u64,
    /// How long a full bucket lasts at that rate, in ticks of 64 ns.
    pub ticks: u32,
    /// Bytes that may wait.
    pub limit: u32,
}

impl TokenBucket {
    fn read(options: Attributes) -> Option<Self> {
        let parameters = options.bytes(BUCKET_PARAMETERS)?;
        let number = |at| array(parameters, at).map(u32::from_ne_bytes);
        let wide = options.bytes(BUCKET_RATE).and_then(|it| array(it, 0)).map(u64::from_ne_bytes);
        let rate = wide.or(number(8).map(u64::from))?;
        Some(Self { rate, limit: number(24)?, ticks: number(28)? })
    }

    fn write(self, options: Message) -> Message {
        let narrow = u32::try_from(self.rate).unwrap_or(u32::MAX);
        let rate = [[0, ETHERNET, 0, 0], [0; 4], narrow.to_ne_bytes()];
        let no_peak_rate = [[0; 4]; 3];
        let sizes = [self.limit, self.ticks, 0].map(u32::to_ne_bytes);
        options
            .bytes(BUCKET_PARAMETERS, [rate, no_peak_rate, sizes].as_flattened().as_flattened())
            .bytes(BUCKET_RATE, &self.rate.to_ne_bytes())
    }
}

fn about(kind: u16, link: u32, handle: u32, parent: u32, info: u32) -> Message {
    Message::new(kind, 0, &[0, link, handle, parent, info].map(u32::to_ne_bytes).concat())
}

impl Routing {
    /// Limits what a link sends.
    pub fn add_token_bucket(&mut self, link: u32, bucket: TokenBucket) -> Result<(), Error> {
        let request = about(NEW_QDISC, link, BUCKET_HANDLE, ROOT, 0)
            .flagged(CREATE | EXCLUSIVE)
            .text(KIND, "tbf")
            .nest(OPTIONS, |options| bucket.write(options));
        self.socket.change(request).during(|| "add a tbf qdisc".into())
    }

    pub fn token_bucket(&mut self, link: u32) -> Result<Option<TokenBucket>, Error> {
        let read = |body: &[u8]| {
            let place = (array(body, 4)?, array(body, 12)?);
            let qdisc = Attributes::after(HEADER, body);
            let wanted = place == (link.to_ne_bytes(), ROOT.to_ne_bytes());
            (wanted && qdisc.text(KIND)? == "tbf")
                .then(|| TokenBucket::read(qdisc.nest(OPTIONS)))?
        };
        let found = self.socket.dump(about(GET_QDISC, link, 0, 0, 0), read);
        Ok(found.during(|| "list the qdiscs".into())?.pop())
    }

    /// Makes all that `link` receives pass through the queue of `ifb` first.
    pub fn add_redirect(&mut self, link: u32, ifb: u32) -> Result<(), Error> {
        let qdisc = about(NEW_QDISC, link, INGRESS_HANDLE, INGRESS, 0).text(KIND, "ingress");
        (self.socket.change(qdisc.flagged(CREATE | EXCLUSIVE)))
            .during(|| "add an ingress qdisc".into())?;

        // One key, whose mask of zero matches anything.
        let mut selector = [0; 32];
        selector[..3].copy_from_slice(&[TERMINAL, 0, 1]);
        let mirror = [0, 0, STOLEN, 0, 0, EGRESS_REDIRECT, ifb].map(u32::to_ne_bytes).concat();
        let action = |action: Message| {
            action.text(KIND, "mirred").nest(OPTIONS, |it| it.bytes(MIRROR_PARAMETERS, &mirror))
        };
        let first_for_all = 1 << 16 | u32::from(ALL_PROTOCOLS.to_be());
        let filter = about(NEW_FILTER, link, 0, INGRESS_HANDLE, first_for_all)
            .flagged(CREATE | EXCLUSIVE)
            .text(KIND, "u32")
            .nest(OPTIONS, |options| {
                options
                    .bytes(FILTER_SELECTOR, &selector)
                    .native(FILTER_CLASS, BUCKET_HANDLE | 1)
                    .nest(FILTER_ACTIONS, |actions| actions.nest(1, action))
            });
        self.socket.change(filter).during(|| "add a u32 filter with a mirred action".into())
    }

    /// The links that [`Self::add_redirect`] was given for this one.
    pub fn redirects(&mut self, link: u32) -> Result<Vec<u32>, Error> {
        let read = |body: &[u8]| {
            let action = Attributes::after(HEADER, body).nest(OPTIONS).nest(FILTER_ACTIONS).nest(1);
            let mirror = action.nest(OPTIONS).bytes(MIRROR_PARAMETERS)?;
            (action.text(KIND)? == "mirred").then_some(u32::from_ne_bytes(array(mirror, 24)?))
        };
        (self.socket.dump(about(GET_FILTER, link, 0, INGRESS_HANDLE, 0), read))
            .during(|| "list the traffic filters".into())
    }

    /// Undoes [`Self::add_token_bucket`].
    pub fn delete_token_bucket(&mut self, link: u32) -> Result<(), Error> {
        self.delete_qdisc(about(DELETE_QDISC, link, BUCKET_HANDLE, ROOT, 0))
    }

    /// Undoes [`Self::add_redirect`].
    pub fn delete_redirect(&mut self, link: u32) -> Result<(), Error> {
        self.delete_qdisc(about(DELETE_QDISC, link, INGRESS_HANDLE, INGRESS, 0))
    }

    fn delete_qdisc(&mut self, request: Message) -> Result<(), Error> {
        tolerate(self.socket.change(request), Errno::NODEV).during(|| "remove a qdisc".into())
    }
}
