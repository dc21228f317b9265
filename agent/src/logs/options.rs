//! The flags that say which logs are followed.

use fleetdiag_model::is_platform_namespace;
use wildmatch::WildMatch;

/// Which logs the node agent follows.
#[derive(Debug, Clone, Default, PartialEq, Eq, clap::Args)]
#[non_exhaustive]
pub struct LogOptions {
    /// Also follow this file of the host; `*` and `?` match within a name
    #[arg(long = "log-file", id = "log_file", env = "FLEETDIAG_LOG_FILE", value_name = "PATH")]
    #[arg(value_delimiter = ',', value_parser = host_path)]
    pub files: Vec<String>,

    /// Also follow the pods of this namespace, besides the platform's; may hold `*`
    #[arg(long = "log-namespace", id = "log_namespace", env = "FLEETDIAG_LOG_NAMESPACE")]
    #[arg(value_name = "NAMESPACE", value_delimiter = ',')]
    pub namespaces: Vec<String>,

    /// Never read the logs of this namespace's pods; may hold `*`
    #[arg(long = "log-exclude-namespace", id = "log_exclude_namespace")]
    #[arg(
        env = "FLEETDIAG_LOG_EXCLUDE_NAMESPACE",
        value_name = "NAMESPACE",
        value_delimiter = ','
    )]
    pub excluded_namespaces: Vec<String>,

    /// Never follow the hosted control planes whose namespaces the server names
    #[arg(long, env = "FLEETDIAG_NO_HOSTED_LOGS")]
    pub no_hosted_logs: bool,
}

impl LogOptions {
    /// The flags that give these options. They are stored with a frozen recording, so a new option
    /// must add nothing at its default.
    pub(crate) fn flags(&self) -> Vec<String> {
        let Self { files, namespaces, excluded_namespaces, no_hosted_logs } = self;
        let lists = [
            ("--log-file", files),
            ("--log-namespace", namespaces),
            ("--log-exclude-namespace", excluded_namespaces),
        ];
        let valued = lists
            .into_iter()
            .flat_map(|(flag, values)| values.iter().map(move |value| format!("{flag}={value}")));
        valued.chain(no_hosted_logs.then(|| "--no-hosted-logs".to_owned())).collect()
    }

    pub(super) fn follows(&self, namespace: &str) -> bool {
        (is_platform_namespace(namespace) || is_in(&self.namespaces, namespace))
            && !is_in(&self.excluded_namespaces, namespace)
    }

    /// Whether the server's asking adds `namespace` to those that are followed.
    pub(super) fn may_add(&self, namespace: &str) -> bool {
        !self.no_hosted_logs
            && !self.follows(namespace)
            && !is_in(&self.excluded_namespaces, namespace)
    }
}

fn is_in(patterns: &[String], namespace: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern.trim()).matches(namespace))
}

/// An empty value, as from a variable that is set to nothing, names no file.
fn host_path(path: &str) -> Result<String, &'static str> {
    let path = path.trim();
    if path.is_empty() || path.starts_with('/') {
        Ok(path.to_owned())
    } else {
        Err("give the whole path as the host sees it, such as /var/log/app.log")
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        logs: LogOptions,
    }

    fn parse(flags: &str) -> Result<LogOptions, clap::Error> {
        Flags::try_parse_from(format!("agent {flags}").split_whitespace()).map(|flags| flags.logs)
    }

    #[test]
    fn no_flags_are_the_default_and_a_relative_path_is_refused() {
        assert_eq!(parse("").unwrap(), LogOptions::default());
        assert!(parse("--log-file app.log").unwrap_err().to_string().contains("whole path"));
    }

    #[test]
    fn options_give_back_their_flags() {
        let all = "--log-file=/a --log-file=/b --log-namespace=shop \
                   --log-exclude-namespace=kube-* --no-hosted-logs";
        for flags in ["", all] {
            assert_eq!(parse(flags).unwrap().flags().join(" "), flags);
        }
    }

    #[test]
    fn an_exclusion_wins() {
        let options = parse("--log-namespace shop,team-* --log-exclude-namespace *-b,kube-public");
        let all = ["kube-system", "kube-public", "shop", "team-a", "team-b", "default"];
        let options = options.unwrap();
        let followed: Vec<_> = all.into_iter().filter(|name| options.follows(name)).collect();
        assert_eq!(followed, ["kube-system", "shop", "team-a"]);
    }
}
