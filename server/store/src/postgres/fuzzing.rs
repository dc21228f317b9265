use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::SslMode;

use super::Location;
use super::location::is_local;

const PASSWORD: &str = "open-sesame-7Q";

fn location(database: &str, objects: &str) -> Location {
    Location { variables: BTreeMap::new(), ..Location::new(database, objects, "") }
}

/// Reads a URL that goes on with `rest` after its login. No refusal shows the password, and no other
/// machine is spoken to without TLS unless that was asked for.
pub fn database_url(rest: &str) -> bool {
    let says = |word| percent_decode_str(rest).decode_utf8_lossy().contains(word);
    match location(&format!("postgres://me:{PASSWORD}@{rest}"), "").settings() {
        Ok((config, _)) => {
            let is_here = config.get_hosts().iter().all(is_local)
                && config.get_hostaddrs().iter().all(|address| address.is_loopback());
            assert!(config.get_ssl_mode() == SslMode::Require || is_here || says("=disable"));
            true
        }
        Err(refusal) => {
            assert!(!refusal.to_string().contains(PASSWORD) || says(PASSWORD), "{refusal}");
            false
        }
    }
}

/// A bucket and a prefix, written out, are read the same again.
pub fn objects_url(url: &str) -> bool {
    let given = location("", url);
    let Ok((bucket, prefix)) = given.bucket_and_prefix() else { return false };
    let again = location("", &format!("s3://{bucket}/{prefix}"));
    assert_eq!(again.bucket_and_prefix(), Ok((bucket, prefix)));
    true
}
