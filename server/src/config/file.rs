//! Reads the file that declares clusters, users, rules and alert routes, and refuses a mistake with
//! file, line and reason.

#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fleetdiag_model::{ClusterName, Hosting};
use fleetdiag_proto::{Role, read_text};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{MessageFormatter, Spanned, UserMessageFormatter};

use super::ties::TieEntry;
use crate::Error;
use crate::access::{Reach, USERS_MAX, check_user_name};
use crate::alerts::{ROUTES_MAX, Route, RouteEntry};
use crate::fleet::{CLUSTERS_MAX, check_labels};
use crate::rules::{RuleText, load_catalogue_with, read_rules};

/// What a configuration file says.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Declarations {
    pub(crate) clusters: BTreeMap<ClusterName, DeclaredCluster>,
    pub(crate) users: BTreeMap<String, DeclaredUser>,
    pub(crate) rules: Vec<RuleText>,
    pub(crate) routes: Vec<Route>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DeclaredCluster {
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) hosted_by: Option<Hosting>,
    /// As `FILE:LINE`.
    pub(crate) place: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct DeclaredUser {
    pub(crate) role: Role,
    pub(crate) reach: Reach,
    /// As `FILE:LINE`.
    pub(crate) place: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(deserialize_with = "or_empty")]
    clusters: Vec<ClusterEntry>,
    #[serde(deserialize_with = "or_empty")]
    users: Vec<UserEntry>,
    #[serde(deserialize_with = "or_empty")]
    rules: Vec<Spanned<String>>,
    #[serde(deserialize_with = "or_empty")]
    alerts: Vec<RouteEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClusterEntry {
    name: Spanned<String>,
    #[serde(default, deserialize_with = "or_empty")]
    labels: BTreeMap<String, String>,
    hosted_by: Option<TieEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct UserEntry {
    name: Spanned<String>,
    role: Spanned<String>,
    /// A `clusters:` with nothing after it must not pass for all of them.
    #[serde(default = "all_clusters", deserialize_with = "or_empty")]
    clusters: Vec<String>,
}

/// Reads a key whose last item has been deleted, or commented out.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn all_clusters() -> Vec<String> {
    Reach::everything().globs()
}

impl Declarations {
    /// Reads the file and the rule files that it names, but does not look into those. This blocks.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        Source(path).parse(&read_text(path)?)
    }
}

/// Checks a configuration file and its rules as a start would, and says what it declares, a line
/// for each thing. This blocks.
pub fn check_config(path: &Path) -> Result<String, Error> {
    let Declarations { clusters, users, rules, routes } = Declarations::read(path)?;
    load_catalogue_with(&[], &rules)?;
    let clusters = clusters.iter().map(|(name, DeclaredCluster { labels, hosted_by, .. })| {
        let tie =
            hosted_by.iter().map(|it| format!(", hosted by {} in {}", it.cluster, it.namespace));
        let labels: String = labels.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        format!("cluster {name}{labels}{}\n", String::from_iter(tie))
    });
    let users = users.iter().map(|(name, DeclaredUser { role, reach, .. })| {
        format!("user {name}: {role} of {}\n", reach.globs().join(", "))
    });
    let rules = rules.iter().map(|rule| format!("rules in {}\n", rule.name));
    let routes = routes.iter().map(Route::status);
    let routes = routes.map(|it| format!("alerts to {} ({}): {}\n", it.name, it.kind, it.takes));
    let lines = clusters.chain(users).chain(rules).chain(routes);
    Ok(lines.chain(["no mistake found\n".to_owned()]).collect())
}

struct Source<'a>(&'a Path);

impl Source<'_> {
    fn parse(&self, text: &str) -> Result<Declarations, Error> {
        // A failed export leaves such a file, and taking it at its word would revoke users for good.
        if text.trim().is_empty() {
            return Err(self.mistake(1, "the file is empty; to declare nothing, write {}"));
        }
        let file = serde_saphyr::from_str::<Option<File>>(text).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            let reason = UserMessageFormatter.format_message(error.without_snippet());
            // With no space after `url:`, a secret URL is quoted as an unknown key.
            let reason = match reason.split_once("://") {
                Some((before, _)) => format!("{before}://…; put a space after the key's colon"),
                None => reason.into_owned(),
            };
            match text.lines().nth(line.saturating_sub(1) as usize) {
                Some(pasted) if pasted.contains('\u{a0}') => {
                    self.mistake(line, format!("{reason}; retype this line's no-break spaces"))
                }
                _ => self.mistake(line, reason),
            }
        })?;
        let File { clusters, users, rules, alerts } = file.unwrap_or_default();
        let mut declared = Declarations::default();
        let mut ties = Vec::new();
        for mut cluster in clusters {
            ties.extend(cluster.hosted_by.take().map(|tie| (cluster.name.value.clone(), tie)));
            self.add_cluster(cluster, &mut declared.clusters)?;
        }
        for (name, tie) in ties {
            tie.declare(&name, &mut declared.clusters)
                .map_err(|reason| self.mistake(tie.line(), reason))?;
        }
        for user in users {
            self.add_user(user, &mut declared.users)?;
        }
        for entry in rules {
            declared.rules.extend(self.rules(entry)?);
        }
        for route in alerts {
            self.add_route(route, &mut declared.routes)?;
        }
        Ok(declared)
    }

    fn add_route(&self, entry: RouteEntry, routes: &mut Vec<Route>) -> Result<(), Error> {
        let line = entry.line();
        let route = entry.into_route(self.folder()).map_err(|reason| self.mistake(line, reason))?;
        if routes.iter().any(|other| other.name == route.name) {
            return Err(self.mistake(line, format!("two routes are called {}", route.name)));
        }
        if routes.len() == ROUTES_MAX {
            return Err(self.mistake(line, Error::TooMany("routes", ROUTES_MAX)));
        }
        routes.push(route);
        Ok(())
    }

    fn add_cluster(
        &self,
        ClusterEntry { name, labels, .. }: ClusterEntry,
        clusters: &mut BTreeMap<ClusterName, DeclaredCluster>,
    ) -> Result<(), Error> {
        let line = name.referenced.line();
        let name: ClusterName = name.value.parse().map_err(|error| self.mistake(line, error))?;
        check_labels(&labels).map_err(|reason| self.mistake(line, reason))?;
        let cluster = DeclaredCluster { labels, hosted_by: None, place: self.place(line) };
        if let Some(DeclaredCluster { place, .. }) = clusters.insert(name.clone(), cluster) {
            return Err(self.mistake(line, format!("cluster {name} is declared at {place} too")));
        }
        if clusters.len() > CLUSTERS_MAX {
            return Err(self.mistake(line, Error::TooMany("clusters", CLUSTERS_MAX)));
        }
        Ok(())
    }

    fn add_user(
        &self,
        UserEntry { name, role, clusters }: UserEntry,
        users: &mut BTreeMap<String, DeclaredUser>,
    ) -> Result<(), Error> {
        let (line, name) = (name.referenced.line(), name.value);
        check_user_name(&name).map_err(|reason| self.mistake(line, reason))?;
        let user = DeclaredUser {
            role: (role.value.parse())
                .map_err(|error| self.mistake(role.referenced.line(), error))?,
            reach: Reach::new(clusters)
                .map_err(|reason| self.mistake(line, format!("user {name}: {reason}")))?,
            place: self.place(line),
        };
        if let Some(DeclaredUser { place, .. }) = users.insert(name.clone(), user) {
            return Err(self.mistake(line, format!("user {name} is declared at {place} too")));
        }
        if users.len() > USERS_MAX {
            return Err(self.mistake(line, Error::TooMany("users", USERS_MAX)));
        }
        Ok(())
    }

    /// An entry is a path or, if it has several lines, the text of a rule file.
    fn rules(&self, entry: Spanned<String>) -> Result<Vec<RuleText>, Error> {
        let line = entry.referenced.line();
        match entry.value.trim() {
            "" => Err(self.mistake(line, "give the path of a rule file or folder")),
            inline if inline.contains('\n') => {
                // With the blank lines, a mistake in it has the number of its line in this file.
                let text = "\n".repeat(line.saturating_sub(1) as usize) + &entry.value;
                Ok(vec![RuleText { name: self.0.display().to_string(), text }])
            }
            path => {
                read_rules(&[self.folder().join(path)]).map_err(|error| self.mistake(line, error))
            }
        }
    }

    fn folder(&self) -> &Path {
        self.0.parent().unwrap_or(Path::new(""))
    }

    fn place(&self, line: u64) -> String {
        format!("{}:{line}", self.0.display())
    }

    fn mistake(&self, line: u64, reason: impl ToString) -> Error {
        Error::Config { path: PathBuf::from(self.0), line, reason: reason.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const FILE: &str = "\
clusters:
  - name: prod-eu
    labels: {env: prod, tier: 1.10, pci: no}
users:
  - name: oncall
    role: viewer
    clusters: [prod-*]
  - {name: platform, role: admin}
alerts:
  - {name: pager, type: alertmanager, url: 'http://localhost:9093', severity: critical}
  - {name: chat, type: slack, url_file: slack-url, selector: env=prod, wait: 1m}
";

    fn parse(text: &str) -> Result<Declarations, Error> {
        Source(Path::new("f.yaml")).parse(text)
    }

    #[test]
    fn values_are_read_as_they_are_written() {
        let Declarations { clusters, users, .. } = parse(FILE).unwrap();
        let labels = &clusters[&"prod-eu".parse().unwrap()].labels;
        assert_eq!(labels.values().collect::<Vec<_>>(), ["prod", "no", "1.10"]);
        assert_eq!(users["oncall"].reach.globs(), ["prod-*"]);
        assert_eq!(users["oncall"].place, "f.yaml:5");
        assert_eq!(users["platform"].reach, Reach::everything());
        for empty in ["# nothing yet\n", "{}", "clusters:\nusers:\nrules:\n"] {
            assert_eq!(parse(empty).unwrap(), Declarations::default());
        }
    }

    #[test]
    fn a_mistake_has_its_line_and_reason() {
        for (right, wrong, line, reason) in [
            (FILE, "\n", 1, "is empty"),
            ("name: prod", "name:\u{a0}prod", 2, "no-break spaces"),
            ("users:", "people:", 4, "unknown field `people`"),
            ("alertmanager", "pagerduty", 10, "unknown variant"),
            ("http://", "", 10, "route pager: the URL"),
            ("critical", "fatal", 10, "not one of info"),
            ("name: chat", "name: pager", 11, "two routes"),
            ("url_file: slack-url,", "", 11, "url or url_file"),
            ("env=prod", "env>prod", 11, "not a label selector"),
            ("wait: 1m", "clusters: ", 11, "globs"),
            ("1m", "soon", 11, "wait: use a duration"),
            ("clusters: [", "cluster: [", 7, "unknown field `cluster`"),
            ("[prod-*]", "", 5, "globs"),
            ("[prod-*]", "[]", 5, "globs"),
            ("[prod-*]", "['a, b']", 5, "not a glob"),
            ("viewer", "root", 6, "not a role"),
            ("platform", "oncall", 8, "f.yaml:5 too"),
            ("platform", "admin", 8, "first admin"),
            ("oncall", "on call", 5, "not a valid user name"),
            ("prod-eu", "prod/eu", 2, "not a valid cluster name"),
            ("env: prod", "env: a b", 2, "label \"env\""),
            ("users:", "rules: [missing]\nusers:", 4, "missing does not exist"),
        ] {
            let error = parse(&FILE.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(&format!("f.yaml:{line}: ")), "{wrong}: {error}");
            assert!(error.contains(reason) && !error.contains('\n'), "{wrong}: {error}");
        }
    }

    #[test]
    fn rules_are_beside_the_file_or_in_it() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("f.yaml");
        fs::write(dir.path().join("own.yaml"), "causes: []\n").unwrap();
        fs::write(&path, "rules:\n  - own.yaml\n  - |\n    causes: []\n    typo: []\n").unwrap();

        let rules = Declarations::read(&path).unwrap().rules;
        assert_eq!(rules[0].text, "causes: []\n");
        let error = load_catalogue_with(&[], &rules).err().unwrap().to_string();
        assert!(error.contains("f.yaml:5: unknown field `typo`"), "{error}");
    }
}
