//! A receiver, and which incidents it is told of.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use fleetdiag_model::{Incident, RouteStatus, Severity};
use fleetdiag_program::parse_duration;
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;
use wildmatch::WildMatch;

use super::ledger::Alert;
use super::post::{Receiver, Url, UrlSource};
use crate::access::Reach;
use crate::query::{Selector, is_label_word};

pub(crate) const ROUTES_MAX: usize = 64;
const NAME_BYTES_MAX: usize = 63;
/// Long enough for the first findings of one fault to become one incident.
const WAIT_DEFAULT: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Alertmanager,
    Slack,
    Webhook,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Route {
    pub(crate) name: String,
    pub(super) kind: Kind,
    pub(super) receiver: Receiver,
    /// How long an incident must have been open.
    pub(super) wait: SignedDuration,
    severity_min: Severity,
    clusters: Reach,
    selector: Selector,
    namespaces: Option<Vec<String>>,
    /// All of those in words.
    takes: String,
}

/// A route as the configuration file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RouteEntry {
    name: Spanned<String>,
    #[serde(rename = "type")]
    kind: Kind,
    url: Option<String>,
    url_file: Option<PathBuf>,
    token_file: Option<PathBuf>,
    ca_file: Option<PathBuf>,
    #[serde(default, deserialize_with = "given")]
    clusters: Option<Vec<String>>,
    #[serde(default, deserialize_with = "given")]
    selector: Option<String>,
    #[serde(default, deserialize_with = "given")]
    namespaces: Option<Vec<String>>,
    severity: Option<String>,
    wait: Option<String>,
}

/// A key whose value has been deleted must not pass for one that takes everything.
fn given<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Option::deserialize(from).map(|value| Some(value.unwrap_or_default()))
}

impl RouteEntry {
    pub(crate) fn line(&self) -> u64 {
        self.name.referenced.line()
    }

    /// Its files are relative to `folder`. They are not read here, since a check of the
    /// configuration seldom has the secrets.
    pub(crate) fn into_route(self, folder: &Path) -> Result<Route, String> {
        let name = self.name.value.clone();
        if !(1..=NAME_BYTES_MAX).contains(&name.len())
            || !is_label_word(&name)
            || name.contains('/')
        {
            return Err(format!(
                "a route's name is 1 to {NAME_BYTES_MAX} letters, digits, '-', '_' and '.'"
            ));
        }
        self.check(folder).map_err(|reason| format!("route {name}: {reason}"))
    }

    fn check(self, folder: &Path) -> Result<Route, String> {
        let beside = |file: Option<PathBuf>| file.map(|file| folder.join(file));
        // Every failure to read it would show its name.
        if self.url_file.as_ref().is_some_and(|file| file.to_string_lossy().contains("://")) {
            return Err(
                "url_file names a file that holds the URL; for a URL itself, use url".into()
            );
        }
        let url = match (self.url, beside(self.url_file)) {
            (Some(url), None) => UrlSource::Given(url.parse::<Url>()?),
            (None, Some(file)) => UrlSource::File(file),
            _ => return Err("give either url or url_file".to_owned()),
        };
        let receiver =
            Receiver { url, token_file: beside(self.token_file), ca_file: beside(self.ca_file) };
        let severity = self.severity.map(|word| word.to_ascii_lowercase().parse::<Severity>());
        let severity = severity.transpose().map_err(|error| format!("severity: {error}"))?;
        let severity_min = severity.unwrap_or(Severity::Warning);
        let wait = match self.wait.as_deref() {
            None => WAIT_DEFAULT,
            Some("0") => SignedDuration::ZERO,
            Some(text) => parse_duration(text).map_err(|error| format!("wait: {error}"))?,
        };
        if self.namespaces.as_ref().is_some_and(Vec::is_empty) {
            return Err("namespaces is empty, so nothing would match; leave it out".to_owned());
        }
        if self.selector.as_ref().is_some_and(|it| it.trim().is_empty()) {
            return Err("selector is empty; to take every cluster, leave it out".to_owned());
        }
        let mut takes = format!("{severity_min} or worse");
        takes.extend(self.clusters.iter().map(|it| format!(", clusters {}", it.join(" "))));
        takes.extend(self.selector.iter().map(|it| format!(", labels {it}")));
        takes.extend(self.namespaces.iter().map(|it| format!(", namespaces {}", it.join(" "))));
        Ok(Route {
            name: self.name.value,
            kind: self.kind,
            receiver,
            wait,
            severity_min,
            clusters: self.clusters.map_or(Ok(Reach::everything()), Reach::new)?,
            selector: (self.selector.unwrap_or_default().parse())
                .map_err(|mistake: tonic::Status| mistake.message().to_owned())?,
            namespaces: self.namespaces,
            takes,
        })
    }
}

impl Route {
    pub(super) fn takes(&self, incident: &Incident, labels: &BTreeMap<String, String>) -> bool {
        self.covers(incident.severity, &incident.cluster, labels) && self.has_a_namespace(incident)
    }

    /// Whether an alert is still its to tell, now that it may have been edited.
    pub(super) fn keeps(&self, alert: &Alert) -> bool {
        let is_its_own = |namespace: &String| {
            self.namespaces.iter().flatten().any(|glob| WildMatch::new(glob).matches(namespace))
        };
        self.covers(alert.severity, &alert.incident.cluster, &alert.labels)
            && (alert.namespace.as_ref().is_some_and(is_its_own)
                || self.has_a_namespace(&alert.incident))
    }

    fn covers(&self, severity: Severity, cluster: &str, labels: &BTreeMap<String, String>) -> bool {
        severity >= self.severity_min
            && self.clusters.has(cluster)
            && self.selector.matches(|key| labels.get(key))
    }

    fn has_a_namespace(&self, incident: &Incident) -> bool {
        self.namespaces.is_none() || self.namespace_of(incident).is_some()
    }

    /// The first namespace that suffers among those of this route; without any, the root's own.
    pub(super) fn namespace_of<'a>(&self, incident: &'a Incident) -> Option<&'a str> {
        let Some(globs) = &self.namespaces else { return incident.root.entity.namespace() };
        let globs: Vec<_> = globs.iter().map(|glob| WildMatch::new(glob)).collect();
        let entities = incident.findings().flat_map(|finding| &finding.entities);
        let mut namespaces = entities.filter_map(|entity| entity.namespace());
        namespaces.find(|namespace| globs.iter().any(|glob| glob.matches(namespace)))
    }

    /// Tells its receiver from another, and does not give its URL away.
    pub(super) fn fingerprint(&self) -> String {
        let whole = format!("{} {}", self.status().kind, self.receiver.url.in_full());
        BASE64_STANDARD.encode(digest(&SHA256, whole.as_bytes()))
    }

    /// As it is before any delivery.
    pub(crate) fn status(&self) -> RouteStatus {
        let mut status = RouteStatus::default();
        status.name.clone_from(&self.name);
        status.takes.clone_from(&self.takes);
        status.kind = format!("{:?}", self.kind).to_lowercase();
        status
    }
}

#[cfg(test)]
pub(super) fn route(settings: &str) -> Route {
    let entry = format!("{{name: test, url: 'http://127.0.0.1:1', {settings}}}");
    serde_saphyr::from_str::<RouteEntry>(&entry).unwrap().into_route(Path::new("")).unwrap()
}

#[cfg(test)]
mod tests {
    use fleetdiag_model::{Entity, Finding};

    use super::*;

    #[test]
    fn every_condition_of_a_route_must_hold() {
        let root = Finding::new("f1", "cni.ip-exhausted", Entity::node("a"));
        let mut incident = Incident::new("abc", "prod-eu", root);
        incident.severity = Severity::Warning;
        incident.effects =
            vec![Finding::new("f2", "pod.sandbox-failed", Entity::pod("shop", "web"))];
        let labels = BTreeMap::from([("env".to_owned(), "prod".to_owned())]);
        for (settings, is_taken) in [
            ("clusters: [lab, prod-*], selector: env=prod, namespaces: [sh*]", true),
            ("severity: info", true),
            ("severity: Critical", false),
            ("clusters: [lab]", false),
            ("selector: env!=prod", false),
            ("namespaces: [bank]", false),
        ] {
            let route = route(&format!("type: slack, {settings}"));
            assert_eq!(route.takes(&incident, &labels), is_taken, "{settings}");
        }
        incident.severity = Severity::Info;
        assert!(!route("type: slack").takes(&incident, &labels));
    }
}
