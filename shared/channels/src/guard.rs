//! Which addresses a webhook may reach. Accounts choose the URL, so without this they could probe the stack's network.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::sync::LazyLock;

use ipnet::IpNet;
use url::{Host, Url};

const MAX_URL_BYTES: usize = 2_048;

/// IANA's special-purpose ranges, with multicast, and the IPv6 ranges that embed an IPv4 address.
static NOT_PUBLIC: LazyLock<AddressGuard> = LazyLock::new(|| {
    "0.0.0.0/8, 10.0.0.0/8, 100.64.0.0/10, 127.0.0.0/8, 169.254.0.0/16, 172.16.0.0/12, 192.0.0.0/24, 192.0.2.0/24,
     192.88.99.0/24, 192.168.0.0/16, 198.18.0.0/15, 198.51.100.0/24, 203.0.113.0/24, 224.0.0.0/3,
     ::/3, 4000::/2, 8000::/1, 2001::/23, 2001:db8::/32, 2002::/16, 3fff::/20"
        .parse()
        .expect("the ranges are well formed")
});

/// Allows public addresses over HTTPS, and the listed ranges over HTTP too.
#[derive(Clone, Debug, Default)]
pub struct AddressGuard {
    listed: Vec<IpNet>,
}

#[derive(Debug, thiserror::Error)]
#[error("the host has no public address")]
pub struct NotPublic;

impl AddressGuard {
    pub fn loopback() -> Self {
        "127.0.0.0/8, ::1".parse().expect("the ranges are well formed")
    }

    /// Any address, by HTTP or HTTPS.
    pub fn open() -> Self {
        "0.0.0.0/0, ::/0".parse().expect("the ranges are well formed")
    }

    fn lists(&self, address: IpAddr) -> bool {
        self.listed.iter().any(|range| range.contains(&address.to_canonical()))
    }

    pub fn allows(&self, address: IpAddr) -> bool {
        self.lists(address) || !NOT_PUBLIC.lists(address)
    }

    /// Keeps what a name resolved to, less the addresses that may not be dialled.
    pub fn filter(&self, resolved: impl IntoIterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, NotPublic> {
        let allowed: Vec<_> = resolved.into_iter().filter(|address| self.allows(address.ip())).collect();
        if allowed.is_empty() { Err(NotPublic) } else { Ok(allowed) }
    }

    /// Checks all that can be known without resolving. An address in the URL never reaches the resolver.
    pub fn check_url(&self, text: &str) -> Result<Url, &'static str> {
        const HINT: &str = "expected a public HTTPS URL such as \"https://example.com/hooks/sennight\"";
        let url = Url::parse(text).ok().filter(|_| text.len() <= MAX_URL_BYTES).ok_or(HINT)?;
        let address = match url.host().ok_or(HINT)? {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(name) => (name.trim_end_matches('.') == "localhost").then_some(Ipv4Addr::LOCALHOST.into()),
        };
        match (url.scheme(), address) {
            ("http" | "https", Some(address)) if self.lists(address) => Ok(url),
            (_, Some(address)) if !self.allows(address) => {
                Err("that address is not public; an sqs destination reaches private consumers")
            }
            ("https", _) => Ok(url),
            // Whatever the name resolves to is listed.
            ("http", None) if self.listed.iter().any(|range| range.prefix_len() == 0) => Ok(url),
            _ => Err(HINT),
        }
    }
}

impl FromStr for AddressGuard {
    type Err = String;
    fn from_str(list: &str) -> Result<Self, String> {
        let range = |text: &str| {
            let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
            range.map_err(|_| format!("{text:?} is not an address or a CIDR range"))
        };
        let ranges = list.split([',', ' ', '\n']).filter(|text| !text.is_empty());
        Ok(Self { listed: ranges.map(range).collect::<Result<_, _>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_private_address_passes() {
        let hosts = [
            "127.0.0.1",
            "2130706433",
            "0x7f.1",
            "0",
            "localhost",
            "LOCALHOST.",
            "10.1.2.3",
            "172.31.0.1",
            "192.168.0.1",
            "169.254.169.254",
            "100.100.100.200",
            "255.255.255.255",
            "[::1]",
            "[::]",
            "[::ffff:10.0.0.1]",
            "[fd00:ec2::254]",
            "[fe80::1]",
            "[64:ff9b::a00:1]",
            "[2002:a00:1::]",
            "example.com@10.0.0.1",
        ];
        for host in hosts {
            assert!(AddressGuard::default().check_url(&format!("https://{host}/")).is_err(), "{host}");
        }
    }

    #[test]
    fn public_hosts_pass_over_https_only() {
        for host in ["example.com", "example.com:8443", "93.184.216.34", "[2606:2800:220:1::1]"] {
            for guard in [AddressGuard::default(), AddressGuard::loopback()] {
                assert!(guard.check_url(&format!("https://{host}/")).is_ok(), "{host}");
                assert!(guard.check_url(&format!("http://{host}/")).is_err(), "{host}");
                assert!(guard.check_url(&format!("ftp://{host}/")).is_err(), "{host}");
            }
        }
    }

    #[test]
    fn the_allow_list_opens_only_its_own_ranges() {
        let guard = AddressGuard::loopback();
        assert!(guard.check_url("http://127.0.0.1:3000/").is_ok());
        assert!(guard.check_url("http://localhost:3000/").is_ok());
        assert!(guard.check_url("http://10.0.0.1/").is_err());
    }

    #[test]
    fn a_name_keeps_only_its_public_addresses() {
        let [private, public]: [SocketAddr; 2] =
            ["10.0.0.1:443", "93.184.216.34:443"].map(|text| text.parse().unwrap());
        assert_eq!(AddressGuard::default().filter([private, public]).unwrap(), [public]);
        assert!(AddressGuard::default().filter([private]).is_err());
    }
}
