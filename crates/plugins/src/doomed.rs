//! The attachments that a DEL or a GC is to remove.

use cni::{Call, ValidAttachment};

use crate::Error;

pub(crate) struct Doomed<'a> {
    pub(crate) network: &'a str,
    pub(crate) which: Which<'a>,
}

pub(crate) enum Which<'a> {
    One(&'a cni::Attachment),
    AllBut(Vec<ValidAttachment>),
}

impl<'a> Doomed<'a> {
    pub(crate) fn by_del(call: &'a Call) -> Self {
        Self { network: call.network(), which: Which::One(call.attachment) }
    }

    pub(crate) fn by_gc(call: &'a Call) -> Result<Self, Error> {
        Ok(Self { network: call.network(), which: Which::AllBut(call.valid_attachments()?) })
    }

    /// With no interface's name, whether all that the container has on this network goes.
    pub(crate) fn includes(&self, container: &str, ifname: Option<&str>) -> bool {
        let is = |id: &str, name: &str| id == container && ifname.is_none_or(|it| it == name);
        match &self.which {
            Which::One(one) => is(&one.container_id, &one.ifname),
            Which::AllBut(valid) => !valid.iter().any(|it| is(&it.container_id, &it.ifname)),
        }
    }

    /// Whether a label begins with the [owner](crate::names::owner) text of one of them.
    pub(crate) fn owns(&self, label: &str) -> bool {
        let owner = || {
            let (container, rest) =
                label.strip_prefix(self.network)?.strip_prefix('/')?.split_once('/')?;
            Some(self.includes(container, rest.split(' ').next()))
        };
        owner().unwrap_or(false)
    }
}

/// For clean-up, where every step has run whatever became of the others.
pub(crate) fn first_error(
    outcomes: impl IntoIterator<Item = Result<(), Error>>,
) -> Result<(), Error> {
    outcomes.into_iter().reduce(Result::and).unwrap_or(Ok(()))
}
