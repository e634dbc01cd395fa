//! What orders each kind of item in a list, and names it in a `next_token`.

use std::fmt::Display;

use model::{
    AllocId, Allocation, Deployment, DeploymentId, EvalId, Evaluation, Index, Instance, NodeId,
    Partition, PartitionName, Stamps, TokenId,
};

use crate::access::{Policy, Token};
use crate::record::{NodeRecord, VariableRecord};
use crate::state::JobRef;

pub(super) trait Entry: Copy {
    /// What `prefix` is the start of.
    fn id(self) -> impl Display;

    /// Unique in its list, which is in this order.
    fn key(self) -> String {
        self.id().to_string()
    }

    /// By its form alone, since its item may have gone.
    fn could_be_key(text: &str) -> bool;
}

fn is_name(text: &str) -> bool {
    text.parse::<PartitionName>().is_ok()
}

fn is_in_namespace(key: &str) -> bool {
    key.split_once('.').is_some_and(|(namespace, rest)| is_name(namespace) && !rest.is_empty())
}

macro_rules! oldest_first {
    ($($type:ty: $id:ty),*) => {$(
        impl Entry for &$type {
            fn id(self) -> impl Display {
                self.id
            }

            fn key(self) -> String {
                let Stamps { create_index, .. } = self.stamps;
                format!("{create_index:020}.{}", self.id)
            }

            fn could_be_key(text: &str) -> bool {
                text.split_once('.').is_some_and(|(index, id)| {
                    index.len() == 20 && index.parse::<Index>().is_ok() && id.parse::<$id>().is_ok()
                })
            }
        }
    )*};
}

oldest_first!(Allocation: AllocId, Deployment: DeploymentId, Evaluation: EvalId, Token: TokenId);

impl Entry for JobRef<'_> {
    fn id(self) -> impl Display {
        &self.record.id
    }

    fn key(self) -> String {
        format!("{}.{}", self.record.id.namespace, self.record.id)
    }

    fn could_be_key(text: &str) -> bool {
        is_in_namespace(text)
    }
}

impl Entry for &VariableRecord {
    fn id(self) -> impl Display {
        &self.header.id.path
    }

    fn key(self) -> String {
        format!("{}.{}", self.header.id.namespace, self.header.id.path)
    }

    fn could_be_key(text: &str) -> bool {
        is_in_namespace(text)
    }
}

impl Entry for &Instance {
    fn id(self) -> impl Display {
        &self.service.id
    }

    fn key(self) -> String {
        format!("{}.{}", self.job.namespace, self.service.id)
    }

    fn could_be_key(text: &str) -> bool {
        is_in_namespace(text)
    }
}

impl Entry for &NodeRecord {
    fn id(self) -> impl Display {
        self.node.id
    }

    fn could_be_key(text: &str) -> bool {
        text.parse::<NodeId>().is_ok()
    }
}

impl Entry for &Partition {
    fn id(self) -> impl Display {
        &self.name
    }

    fn could_be_key(text: &str) -> bool {
        is_name(text)
    }
}

impl Entry for &Policy {
    fn id(self) -> impl Display {
        &self.name
    }

    fn could_be_key(text: &str) -> bool {
        is_name(text)
    }
}

/// What a name belongs to, the name, and what it names.
impl<T: Copy> Entry for (&str, &str, T) {
    fn id(self) -> impl Display {
        self.1
    }

    fn key(self) -> String {
        format!("{}.{}", self.0, self.1)
    }

    fn could_be_key(text: &str) -> bool {
        text.contains('.')
    }
}
