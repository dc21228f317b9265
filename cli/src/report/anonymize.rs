//! Replaces names and addresses, each by the same stand-in wherever it is.
//!
//! The platform's own names stay, since `ovnkube-node` tells what happened and not to whom.

use std::collections::HashMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use fleetdiag_model::{Entity, Hosting, Timestamp, is_platform_namespace};
use regex::{Captures, Regex};
use serde_json::Value;

use super::Dossier;
use crate::render::incident::short_source;

const NAME_BYTES_MAX: usize = 253;
/// Fields that hold only our own words.
const OWN_FIELDS: [&str; 11] = [
    "aliases",
    "bears_on",
    "because",
    "cause",
    "confidence",
    "explanation",
    "id",
    "kind",
    "series",
    "severity",
    "state",
];
/// What stands where a namespace would, in `a pod: pod/NAMESPACE` and `pods/logs/NAMESPACE`.
const NOT_NAMESPACES: [&str; 9] =
    ["configmap", "deployment", "log", "logs", "pod", "pods", "pvc", "secret", "service"];
/// What stands where a static pod's node would, in `etcd-operator` and the like.
const NOT_NODES: [&str; 3] = ["operator", "quorum", "startup"];
const PLATFORM_KINDS: [&str; 4] = ["clusterversion", "network", "operator", "pool"];
const PUBLIC_DOMAINS: [&str; 12] = [
    "cilium.io",
    "cncf.io",
    "docker.io",
    "github.com",
    "golang.org",
    "k8s.io",
    "kubernetes.io",
    "openshift.io",
    "ovn.org",
    "projectcalico.org",
    "quay.io",
    "redhat.io",
];
/// With any of two letters, but for the endings of files.
#[rustfmt::skip]
const TOP_DOMAINS: [&str; 32] = [
    "aero", "app", "arpa", "asia", "bank", "biz", "cloud", "com", "corp", "dev", "edu", "example",
    "global", "gov", "home", "info", "int", "internal", "intra", "intranet", "lab", "lan", "local",
    "localdomain", "mil", "net", "online", "org", "svc", "tech", "test", "xyz",
];
const FILE_ENDINGS: [&str; 14] =
    ["cc", "db", "go", "gz", "id", "js", "ko", "md", "py", "rs", "sh", "so", "v1", "xz"];

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?xi-u)
        (?<uuid> [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} )
        | \b(?<mail> [a-z0-9._+-]+@(?:[a-z0-9-]+\.)+[a-z]{2,} )\b
        | \b(?<mac> (?:[0-9a-f]{2}:){5}[0-9a-f]{2} )(?<rest>(?::[0-9a-f]{1,4})*)\b
        | (?<lead>://)?\b(?<host> (?:[a-z0-9][a-z0-9-]*\.)+[a-z][a-z0-9]+ )\b
        | \b(?<dashed> ip(?:-\d{1,3}){4} )\b
        | (?<v4> \d+(?:\.\d+){3} )
        | \b(?<v6> [0-9a-f]{1,4}(?::[0-9a-f]{0,4}){1,6}:[0-9a-f]{1,4}\b | (?:[0-9a-f]{1,4}:){2,7}: )
        | \b(?<cloud> (?:i|ami|eni|sg|subnet|vol|vpc)-[0-9a-f]{8,17} | \d{12} )\b",
    )
});

/// The ways in which programs name a namespace, and something in it.
static MENTIONS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    let (space, name) = ("(?<space>[a-z0-9][a-z0-9-]*)", "(?<name>[a-z0-9][a-z0-9.-]*)");
    [
        format!(r#"(?i:pods?|deployment|service|pvc|configmap|secret)[=:/ ]+\\*"?{space}/{name}"#),
        format!(r"(?:k8s_(?:[a-z0-9-]+_)?|pod=|pod )?{name}_{space}[(_][0-9a-f]{{8}}"),
        format!(r"/pods/{space}_{name}_"),
        format!(r"namespaces/{space}(?:/[a-z]+/{name})?"),
        format!(r#"[Nn]amespace(?:[=:]\\*"?|:? \\*"){space}"#),
        format!(r"serviceaccount:{space}:{name}"),
    ]
    .map(|pattern| regex(&pattern))
});
static NODE_MENTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"[Nn]ode(?:Name)?(?:=\\*"?|:? \\*"|:)([a-z0-9][a-z0-9.-]*[a-z0-9])"#));
static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"[Ii]mage[=: ]+\\*"?(?:[a-z0-9-]+\.[a-z0-9.:-]+/)?([a-z0-9_-]+/[a-z0-9._/-]+)"#)
});

/// A static pod, or its installer, is named after its node.
static STATIC_POD: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?x) (?: pods?[/=\ ]\\*\x22? | (?:kube-system|openshift-[a-z-]+)/ )
        (?: etcd | kube-apiserver | kube-controller-manager | (?:openshift-)?kube-scheduler
          | (?:installer|revision-pruner)-\d+(?:-retry-\d+)? )
        -(?:guard-)?(?<node> [a-z0-9][a-z0-9.-]*[a-z0-9] )",
    )
});
/// The folders of a file that a warning names.
static FOLDERS: LazyLock<Regex> = LazyLock::new(|| regex(r"([:;] )[^:;`]*/([^:;/`]+:)"));

#[derive(Default)]
pub(crate) struct Aliases {
    /// By the name in lower case.
    names: HashMap<String, String>,
    /// For each sort of stand-in, the number of each thing that has one.
    numbers: HashMap<&'static str, HashMap<String, usize>>,
}

impl Aliases {
    /// The dossier with none of these names in it, nor any that it shows to be names.
    pub(crate) fn apply<'a>(
        dossier: Dossier,
        others: impl IntoIterator<Item = &'a Entity>,
    ) -> serde_json::Result<Dossier> {
        let mut aliases = Self::default();
        aliases.learn_from(&dossier);
        others.into_iter().for_each(|entity| aliases.learn(entity));
        let mut data = serde_json::to_value(dossier)?;
        visit(&mut data, "", &mut |_, text| aliases.overhear(text));
        visit(&mut data, "", &mut |field, text| {
            *text = match field {
                "author" => format!("user-{}", aliases.number("user", text)),
                "link" => format!("https://link-{}.example", aliases.number("link", text)),
                // The folders above may be somebody's home, or be named after a customer.
                "source" => aliases.replace(&without_folders(text)),
                "sources" => aliases.replace(&FOLDERS.replace_all(text, "$1$2")),
                _ => aliases.replace(text),
            }
        });
        Ok(Dossier { is_anonymous: true, ..serde_json::from_value(data)? })
    }

    fn learn_from(&mut self, dossier: &Dossier) {
        for case in &dossier.cases {
            let incident = &case.incident;
            self.name("cluster", &incident.cluster);
            incident.seen_before.iter().for_each(|earlier| self.name("cluster", &earlier.cluster));
            let others = case.timeline.iter().flat_map(|line| &line.nodes);
            case.nodes().chain(others).for_each(|node| self.node(node));
            let entities =
                incident.findings().flat_map(|it| it.entities.iter().chain([&it.entity]));
            entities
                .chain(case.timeline.iter().flat_map(|line| &line.entity))
                .for_each(|it| self.learn(it));
        }
    }

    fn learn(&mut self, entity: &Entity) {
        match (entity.kind().as_str(), entity.namespace()) {
            _ if entity.is_unnamed() => {}
            ("node", _) => self.node(entity.name()),
            ("cluster", _) => self.name("cluster", entity.name()),
            (_, Some(namespace)) => self.namespaced(namespace, Some(entity.name())),
            (kind, None) if PLATFORM_KINDS.contains(&kind) => {}
            (_, None) => self.name("name", entity.name()),
        }
    }

    fn overhear(&mut self, text: &str) {
        let host = Hosting::split_source(text).map(|(host, _)| host);
        for found in MENTIONS.iter().flat_map(|mention| mention.captures_iter(text)) {
            // The pods of a hosted control plane are the platform's, though their namespace is not.
            let name = found.name("name").filter(|_| host.is_none());
            self.namespaced(&found["space"], name.map(|name| name.as_str()));
        }
        NODE_MENTION.captures_iter(text).for_each(|found| self.node(&found[1]));
        for found in STATIC_POD.captures_iter(text) {
            if !NOT_NODES.iter().any(|word| found["node"].starts_with(word)) {
                self.node(&found["node"]);
            }
        }
        for found in IMAGE.captures_iter(text).filter(|found| !found[1].starts_with("openshift")) {
            found[1]
                .split('/')
                .filter(|step| *step != "library")
                .for_each(|it| self.name("name", it));
        }
        host.into_iter().for_each(|host| self.name("cluster", host));
    }

    fn node(&mut self, name: &str) {
        self.name("node", name);
        // Logs call a node by its first label too.
        if let Some((short, _)) = name.split_once('.').filter(|_| name.parse::<Ipv4Addr>().is_err())
            && let Some(alias) = self.names.get(&name.to_ascii_lowercase()).cloned()
        {
            self.names.entry(short.to_ascii_lowercase()).or_insert(alias);
        }
    }

    fn namespaced(&mut self, namespace: &str, name: Option<&str>) {
        if is_platform_namespace(namespace)
            || NOT_NAMESPACES.contains(&namespace)
            || (namespace, name) == ("default", Some("kubernetes"))
        {
            return;
        }
        if namespace != "default" {
            self.name("namespace", namespace);
        }
        name.into_iter().for_each(|name| self.name("app", workload_of(name.trim_end_matches('.'))));
    }

    fn name(&mut self, sort: &'static str, name: &str) {
        let name = name.to_ascii_lowercase();
        // A cluster that is called `cluster` gives nothing away.
        if !name.is_empty() && name != sort && !self.names.contains_key(&name) {
            let alias = format!("{sort}-{}", self.number(sort, &name));
            self.names.insert(name, alias);
        }
    }

    fn number(&mut self, sort: &'static str, thing: &str) -> usize {
        let known = self.numbers.entry(sort).or_default();
        let next = known.len() + 1;
        *known.entry(thing.to_ascii_lowercase()).or_insert(next)
    }

    /// Addresses, and names in the stretches between them, so that no stand-in is replaced again.
    fn replace(&mut self, text: &str) -> String {
        let (mut replaced, mut done) = (String::new(), 0);
        for found in ADDRESS.captures_iter(text) {
            let whole = found.get_match();
            if let Some(alias) = self.address(&found) {
                replaced += &(self.replace_names(&text[done..whole.start()]) + &alias);
                done = whole.end();
            }
        }
        replaced + &self.replace_names(&text[done..])
    }

    /// Whole words only, and of names that begin alike the longest.
    fn replace_names(&self, mut rest: &str) -> String {
        let is_break = |c: char| !c.is_ascii_alphanumeric();
        let mut replaced = String::new();
        while let Some(start) = rest.find(|c| !is_break(c)) {
            replaced += &rest[..start];
            rest = &rest[start..];
            // In `name%3Dnode-1` and `nodes:\nnode-1`, a word begins after the escape.
            let escape = match (replaced.chars().next_back(), rest.as_bytes()) {
                (Some('%'), [a, b, ..]) if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => 2,
                (Some('\\'), [b'n' | b'r' | b't', ..]) => 1,
                _ => 0,
            };
            if escape > 0 {
                replaced += &rest[..escape];
                rest = &rest[escape..];
                continue;
            }
            let ends = || rest.match_indices(is_break).map(|(end, _)| end).chain([rest.len()]);
            let known =
                |end| Some((end, self.names.get(&rest[..end].to_ascii_lowercase())?.as_str()));
            let longest = ends().take_while(|end| *end <= NAME_BYTES_MAX).filter_map(known).last();
            let word = ends().next().unwrap_or(rest.len());
            let (end, text) = longest.unwrap_or((word, &rest[..word]));
            replaced += text;
            rest = &rest[end..];
        }
        replaced + rest
    }

    fn address(&mut self, found: &Captures<'_>) -> Option<String> {
        const SORTS: [&str; 8] = ["uuid", "mail", "mac", "host", "dashed", "v4", "v6", "cloud"];
        let (sort, text) =
            SORTS.into_iter().find_map(|sort| Some((sort, found.name(sort)?.as_str())))?;
        let lead = found.name("lead").map_or("", |lead| lead.as_str());
        if let Some(alias) = self.names.get(&text.to_ascii_lowercase()) {
            return Some(format!("{lead}{alias}"));
        }
        Some(match sort {
            "uuid" => format!("00000000-0000-0000-0000-{:012}", self.number(sort, text)),
            "mail" => format!("user-{}@mail.example", self.number("user", text)),
            "mac" => {
                let [.., high, low] = self.number(sort, &found[0]).to_be_bytes();
                format!("02:00:00:00:{high:02x}:{low:02x}")
            }
            "host" if is_private_host(text, !lead.is_empty()) => {
                format!("{lead}host-{}.example", self.number(sort, text))
            }
            // tcpdump writes an address and a port as `10.0.0.7.domain`.
            "host" => {
                let (address, port) = text.split_at(text.match_indices('.').nth(3)?.0);
                format!("{lead}{}{port}", self.v4(address)?)
            }
            "dashed" => format!("ip-{}", self.v4(&text[3..].replace('-', "."))?.replace('.', "-")),
            "v4" => self.v4(text)?,
            "v6" => format!(
                "2001:db8::{:x}",
                self.number(sort, &text.parse::<Ipv6Addr>().ok()?.to_string())
            ),
            _ => format!("id-{}", self.number(sort, text)),
        })
    }

    /// Addresses of one /24 stay in one.
    fn v4(&mut self, text: &str) -> Option<String> {
        let address = text.parse::<Ipv4Addr>().ok()?;
        let [first, second, third, last] = address.octets();
        if address.is_loopback() || address.is_link_local() || [0, 255].contains(&first) {
            return None;
        }
        let [.., high, low] = self.number("v4", &format!("{first}.{second}.{third}")).to_be_bytes();
        Some(format!("198.{}.{low}.{last}", high.saturating_add(18)))
    }
}

fn is_private_host(name: &str, is_in_url: bool) -> bool {
    let name = name.to_ascii_lowercase();
    let top = name.rsplit('.').next().unwrap_or_default();
    let is_under = |domain: &&str| {
        name.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    let is_host =
        is_in_url || TOP_DOMAINS.contains(&top) || (top.len() == 2 && !FILE_ENDINGS.contains(&top));
    is_host && !PUBLIC_DOMAINS.iter().any(is_under)
}

/// `web` for `web-6d4fcb4f64-z2rqn` and `web-0`, so that an application's pods keep a likeness.
fn workload_of(name: &str) -> &str {
    let is_generated = |part: &str| {
        let is_random = part.len() >= 5 && !part.contains(['a', 'e', 'i', 'o', 'u', 'y', '.']);
        is_random || part.parse::<u32>().is_ok()
    };
    match name.rsplit_once('-') {
        Some((stem, last)) if is_generated(last) => workload_of(stem),
        _ => name,
    }
}

/// Hands `take` every text that may hold a name, with the name of its field.
fn visit(data: &mut Value, field: &str, take: &mut impl FnMut(&str, &mut String)) {
    match data {
        _ if OWN_FIELDS.contains(&field) => {}
        Value::String(text) if text.parse::<Timestamp>().is_err() => take(field, text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, field, take)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, value)| visit(value, name, take))
        }
        _ => {}
    }
}

/// A hosted control plane's log keeps the cluster that it is from.
fn without_folders(source: &str) -> String {
    let own = Hosting::split_source(source).map_or(source, |(_, own)| own);
    [&source[..source.len() - own.len()], short_source(own)].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_name_and_address_has_one_stand_in() {
        let mut aliases = Aliases::default();
        for entity in ["node/w1.corp.acme.com", "node/node-1", "pod/shop/cart-6d4fcb4f64-z2rqn"] {
            aliases.learn(&entity.parse().unwrap());
        }
        for (text, expected) in [
            ("W1 is w1.corp.acme.com, not node-1 or w10", "node-1 is node-1, not node-2 or w10"),
            ("k8s_cart-6d4fcb4f64-z2rqn_shop_0", "k8s_app-1-6d4fcb4f64-z2rqn_namespace-1_0"),
            (
                "10.1.2.3:443, 10.1.2.9 and 10.9.9.9/16",
                "198.18.1.3:443, 198.18.1.9 and 198.18.2.9/16",
            ),
            ("ip-10-1-2-3 10.1.2.3.domain 127.0.0.1", "ip-198-18-1-3 198.18.1.3.domain 127.0.0.1"),
            (
                "[fd00::7]:6443 fd00:0::7 0a:58:0a:80:00:02",
                "[2001:db8::1]:6443 2001:db8::1 02:00:00:00:00:01",
            ),
            ("https://api.acme.bank:6443 db.acme.de", "https://host-1.example:6443 host-2.example"),
            (r"name%3Dw1&x nodes:\nw1", r"name%3Dnode-1&x nodes:\nnode-1"),
            ("fits a pod: pod/kube-system/dns", "fits a pod: pod/kube-system/dns"),
            ("sam@acme.com i-0123456789abcdef0", "user-1@mail.example id-1"),
            (r#"pod="bank/ledger-0" node="w7""#, r#"pod="namespace-2/app-2-0" node="node-3""#),
            ("openshift-etcd/installer-2-m9 on m9", "openshift-etcd/installer-2-node-4 on node-4"),
            ("pod/etcd-operator-7 is up", "pod/etcd-operator-7 is up"),
            (r#"pull image "quay.io/acme/till:2""#, r#"pull image "quay.io/name-1/name-2:2""#),
        ] {
            aliases.overhear(text);
            assert_eq!(aliases.replace(text), expected);
        }
        let harmless =
            r#"14:02:11.204 kubelet.go:2760] pod="openshift-sdn/ovs-x7k2p" k8s.ovn.org/x 4.18.3 é"#;
        aliases.overhear(harmless);
        assert_eq!(aliases.replace(harmless), harmless);
    }

    #[test]
    fn a_hosted_control_plane_keeps_its_programs_and_shows_that_it_is_elsewhere() {
        let source = "cluster/hub:/var/log/pods/clusters-shop_ovnkube-master-0_1a/northd/0.log";
        let mut aliases = Aliases::default();
        aliases.overhear(source);
        assert_eq!(aliases.replace(&without_folders(source)), "cluster/cluster-1:northd/0.log");
        assert_eq!(
            aliases.replace("ovnkube-master in clusters-shop"),
            "ovnkube-master in namespace-1"
        );
    }
}
