//! Nodes, instances and checks, in Consul's shapes.

use model::{CheckState, Instance, NodeListing};
use serde_json::{Map, Value, json};

use crate::record::NodeRecord;

pub(super) struct Entry<'a> {
    pub instance: &'a Instance,
    pub node: &'a NodeRecord,
}

pub(super) fn node(record: &NodeRecord) -> Value {
    let NodeListing { id, name, address, datacenter, meta } = (&record.node).into();
    json!({
        "ID": id,
        "Node": name,
        "Address": address,
        "Datacenter": datacenter,
        "TaggedAddresses": {"lan": address, "wan": address},
        "Meta": meta,
        "CreateIndex": record.stamps.create_index,
        "ModifyIndex": record.stamps.modify_index,
    })
}

impl Entry<'_> {
    pub(super) fn service(&self) -> Value {
        let Instance { service, create_index, modify_index, .. } = self.instance;
        let tagged = service.tagged_endpoints().into_iter();
        let tagged =
            tagged.map(|(tag, (address, port))| (tag, json!({"Address": address, "Port": port})));
        json!({
            "ID": service.id,
            "Service": service.name,
            "Tags": service.tags,
            "Address": service.address,
            "Port": service.port,
            "TaggedAddresses": tagged.collect::<Map<_, _>>(),
            "Meta": service.meta,
            "Weights": {"Passing": service.weights.passing, "Warning": service.weights.warning},
            "EnableTagOverride": false,
            "Proxy": {},
            "Connect": {},
            "CreateIndex": create_index,
            "ModifyIndex": modify_index,
        })
    }

    /// The node's fields, and the service's with a prefix.
    pub(super) fn flat(&self) -> Value {
        let mut flat = node(self.node);
        flat["NodeMeta"] = flat.as_object_mut().and_then(|it| it.remove("Meta")).into();
        for (key, value) in self.service().as_object().into_iter().flatten() {
            let key = match key.as_str() {
                "Service" => "ServiceName".to_owned(),
                "CreateIndex" | "ModifyIndex" => key.clone(),
                _ => format!("Service{key}"),
            };
            flat[key] = value.clone();
        }
        flat
    }

    pub(super) fn with_checks(&self) -> Value {
        let checks: Vec<_> = self.instance.service.checks.iter().map(|it| self.check(it)).collect();
        json!({"Node": node(self.node), "Service": self.service(), "Checks": checks})
    }

    pub(super) fn check(&self, check: &CheckState) -> Value {
        let Instance { service, create_index, modify_index, .. } = self.instance;
        json!({
            "Node": self.node.node.name,
            "CheckID": format!("_nomad-check-{}", check.id),
            "Name": check.name,
            "Status": check.health(),
            "Notes": check.notes,
            "Output": check.output,
            "ServiceID": service.id,
            "ServiceName": service.name,
            "ServiceTags": service.tags,
            "Type": check.kind,
            "Definition": {},
            "CreateIndex": create_index,
            "ModifyIndex": modify_index,
        })
    }
}
