//! Values of one line: names, addresses, amounts and tokens.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use fleetdiag_agent::fuzzing as agent;
use fleetdiag_model::{
    ClusterName, Entity, Hosting, NodeName, Severity, split_instance, with_instance,
};
use fleetdiag_program::{parse_duration, parse_size, time_from};
use fleetdiag_proto::{Identity, Role, ServerAddress, Token, fuzzing as proto};
use fleetdiag_server::fuzzing as server;
use fleetdiag_store::fuzzing as store;
use jiff::tz::{self, TimeZone};

use crate::samples::now;
use crate::{Parser, Target, credentials, each, seeds, text, two_texts};

/// Flag values, names and addresses, and the credentials of agents and users.
pub const WORDS: Target = Target {
    name: "words",
    parsers: &[
        Parser {
            name: "name",
            check: name,
            seeds: || each(&["Pod/shop/web-1", "n1.example", "critical", "cluster/hub/disk[a]"]),
        },
        Parser {
            name: "server-address",
            check: |bytes| reads_back::<ServerAddress>(&text(bytes)),
            seeds: || each(&["https://Fleet.example:443/", "[2001:db8::1]:1", "::1", "192.0.2.1"]),
        },
        Parser {
            name: "api-server-url",
            check: |bytes| agent::api_server_url(&text(bytes)),
            seeds: || each(&["https://[2001:db8::1]:6443/base", "https://api.example"]),
        },
        Parser {
            name: "proxy-settings",
            check: proxy_settings,
            seeds: || {
                each(&["http://me:p%40@proxy.example:3128\n*.example:7443, 192.0.2.0/24,[::1]"])
            },
        },
        Parser {
            name: "database-url",
            check: |bytes| store::database_url(&text(bytes)),
            seeds: || {
                each(&[
                    "db.example:5432,[::1]/fleet?sslmode=verify-full&sslrootcert=%2Fca.crt",
                    "localhost/fleet?connect_timeout=9&hostaddr=192.0.2.1&sslmode=disable",
                ])
            },
        },
        Parser {
            name: "objects-url",
            check: |bytes| store::objects_url(&text(bytes)),
            seeds: || each(&["s3://history", " s3://history/prod/eu/\n"]),
        },
        Parser { name: "size", check: size, seeds: || each(&["1.5GB", " 20 Gi", "512"]) },
        Parser { name: "duration", check: duration, seeds: || each(&["1h30m", "2d 0.5s", "PT9M"]) },
        Parser {
            name: "time",
            check: time,
            seeds: || {
                each(&[
                    "90m",
                    "2031-03-01T14:00:00.5+01:00",
                    "2031-03-01 14:00",
                    "2031-03-01 14:00:00 UTC",
                ])
            },
        },
        Parser {
            name: "grpc-timeout",
            check: |bytes| server::grpc_timeout(&text(bytes)),
            seeds: || each(&["30S", "99999999H", "5m"]),
        },
        Parser {
            name: "page-token",
            check: |bytes| server::page_token(&text(bytes)),
            seeds: || each(&["2031-03-01T14:00:00.5Z prod 12"]),
        },
        Parser {
            name: "identity",
            check: identity,
            seeds: || each(&["fleetdiag://node/prod/n1", "fleetdiag://user/admin/me@a.example"]),
        },
        Parser {
            name: "token",
            check: token,
            seeds: || vec![format!("\"fd1.host.a.b.{0}.{0}\"\n", "x".repeat(43)).into()],
        },
        Parser { name: "key-set", check: key_set, seeds: seeds!("key-sets.txt") },
        Parser { name: "token-claims", check: server::token_claims, seeds: seeds!("claims.txt") },
        credentials::CONTEXT_FILE,
        credentials::CERTIFICATE,
        credentials::SIGNING_REQUEST,
        credentials::TEXT_FILE,
    ],
};

/// Says whether `text` is a `T`. If so, that is printed as text which gives it again.
fn reads_back<T: FromStr + Display + Debug + PartialEq>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    assert_eq!(value.to_string().parse().ok(), Some(value));
    true
}

fn name(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let is_name = reads_back::<ClusterName>(&text) | reads_back::<NodeName>(&text);
    // They become parts of paths.
    assert!(!is_name || !(text.contains('/') || text.starts_with('.')));
    if let (series, Some(instance)) = split_instance(&text) {
        assert_eq!(with_instance(series, instance), text);
    }
    if let Some((cluster, source)) = Hosting::split_source(&text)
        && let Ok(cluster) = cluster.parse()
    {
        assert_eq!(Hosting::source(&cluster, source), text);
    }
    let pod = Entity::pod(&text, &text);
    assert_eq!(pod.to_string().parse(), Ok(pod));
    is_name
        | reads_back::<Entity>(&text)
        | reads_back::<Severity>(&text)
        | reads_back::<Role>(&text)
}

fn proxy_settings(bytes: &[u8]) -> bool {
    let (url, no_proxy) = two_texts(bytes);
    proto::proxy_settings(&url, &no_proxy)
}

fn size(bytes: &[u8]) -> bool {
    let text = text(bytes);
    assert_eq!(parse_size(&text.to_ascii_uppercase()), parse_size(&text));
    parse_size(&text).inspect(|size| assert_eq!(parse_size(&size.to_string()), Ok(*size))).is_ok()
}

fn duration(bytes: &[u8]) -> bool {
    let Ok(duration) = parse_duration(&text(bytes)) else { return false };
    assert!(!duration.is_negative());
    // A sum of units can be more than any one of them may be.
    if let Ok(again) = parse_duration(&format!("{duration:#}")) {
        assert_eq!(again, duration);
    }
    true
}

fn time(bytes: &[u8]) -> bool {
    let read = |text: &str| time_from(text, now(), TimeZone::fixed(tz::offset(-7)));
    read(&text(bytes)).inspect(|time| assert_eq!(read(&time.to_string()), Some(*time))).is_some()
}

/// An identity has only one URI.
fn identity(bytes: &[u8]) -> bool {
    let uri = text(bytes);
    Identity::from_uri(&uri).inspect(|identity| assert_eq!(identity.to_uri(), uri)).is_ok()
}

fn token(bytes: &[u8]) -> bool {
    let text = text(bytes);
    let Ok(token) = text.parse::<Token>() else { return false };
    assert!(text.contains(&token.reveal()));
    assert!(token.reveal().bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b)));
    assert_eq!(token.reveal().parse(), Ok(token));
    true
}

fn key_set(bytes: &[u8]) -> bool {
    let (jwt, jwks) = two_texts(bytes);
    server::key_set(&jwks, &jwt)
}
