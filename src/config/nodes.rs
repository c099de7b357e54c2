//! Checks the `[[node]]` tables, and the settings that refer to their sites.

use itertools::Itertools;
use serde::Deserialize;
use toml::Spanned;

use super::Node;
use super::address::{Address, LOCAL_REMEDY};
use super::error::Mistake;
use crate::protocol::{MAX_MEMBERS, NodeId};

const LONGEST_NAME: usize = 64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeTable {
    id: Spanned<i64>,
    name: Spanned<String>,
    site: Spanned<String>,
    address: Spanned<String>,
    listen: Option<Spanned<String>>,
    http: Option<Spanned<String>>,
    #[serde(default)]
    standby: bool,
    founding: Option<bool>,
    #[serde(default)]
    removed: bool,
}

impl NodeTable {
    fn is_founding(&self) -> bool {
        self.founding.unwrap_or(true)
    }

    fn check(&self) -> Result<(Node, Address), Mistake> {
        let id = u8::try_from(*self.id.get_ref()).ok().and_then(|id| NodeId::try_from(id).ok());
        let id = id.ok_or_else(|| {
            Mistake::new(
                self.id.span(),
                format!("the id {} is out of range", self.id),
                "use a number from 0 to 63",
            )
        })?;
        let name = label("node name", &self.name, |c| c.is_ascii_alphanumeric())?;
        let site = label("site", &self.site, char::is_alphanumeric)?;
        let address = self.address.get_ref().clone();
        let parsed = Address::parse(&address).map_err(|fault| {
            Mistake::new(
                self.address.span(),
                format!("the address {address:?} of node {name} {fault}"),
                "give the one address at which the others reach it, such as 10.0.0.1:7000, [fd00::1]:7000 or a1.example.com:7000",
            )
        })?;
        let local = |key,
                     text: &Option<Spanned<String>>,
                     check: &dyn Fn(&str) -> Result<(), &'static str>| {
            let Some(text) = text else { return Ok(None) };
            check(text.get_ref()).map(|()| Some(text.get_ref().clone())).map_err(|fault| {
                let cause =
                    format!("the {key} address {:?} of node {name} {fault}", text.get_ref());
                Mistake::new(text.span(), cause, LOCAL_REMEDY)
            })
        };
        let listen = local("listen", &self.listen, &|text| parsed.check_listen(text))?;
        let http = local("http", &self.http, &|text| Address::parse_local(text).map(drop))?;
        let (standby, founding, removed) = (self.standby, self.is_founding(), self.removed);
        Ok((Node { id, name, site, address, listen, http, standby, founding, removed }, parsed))
    }
}

/// A name that is safe as a folder's, in a table and on a command line.
pub fn label(
    what: &str,
    text: &Spanned<String>,
    is_letter: fn(char) -> bool,
) -> Result<String, Mistake> {
    let name = text.get_ref();
    let is_safe = name.len() <= LONGEST_NAME
        && name.starts_with(is_letter)
        && name.chars().all(|c| is_letter(c) || "-_.".contains(c));
    is_safe.then(|| name.clone()).ok_or_else(|| {
        Mistake::new(
            text.span(),
            format!("{name:?} cannot be a {what}"),
            format!("use up to {LONGEST_NAME} of A-Z, a-z, 0-9, '-', '_' and '.', and start with a letter or digit"),
        )
    })
}

pub fn check(tables: &[NodeTable]) -> Result<Vec<Node>, Mistake> {
    check_count(tables.iter().filter(|table| !table.removed))?;
    check_count(tables.iter().filter(|table| table.is_founding()))?;
    let mut checked: Vec<(Node, Address)> = Vec::new();
    for table in tables {
        let next = table.check()?;
        checked.iter().try_for_each(|earlier| check_pair(earlier, &next, table))?;
        checked.push(next);
    }
    let first = tables.first().map(|table| table.name.span());
    if !tables.iter().any(NodeTable::is_founding) || tables.iter().all(|table| table.removed) {
        let remedy = "list the nodes that the cluster began with, each in a [[node]] table";
        return Err(Mistake::new(
            first,
            "there is no founding node, or every node is removed",
            remedy,
        ));
    }
    if tables.iter().filter(|table| table.is_founding()).all(|table| table.standby) {
        let remedy = "make at least one node an ordinary one";
        return Err(Mistake::new(first, "every node is a standby", remedy));
    }
    Ok(checked.into_iter().map(|(node, _)| node).collect())
}

fn check_count<'a>(mut tables: impl Iterator<Item = &'a NodeTable>) -> Result<(), Mistake> {
    tables.nth(MAX_MEMBERS).map_or(Ok(()), |extra| {
        let cause = format!("there are more than {MAX_MEMBERS} nodes");
        Err(Mistake::new(
            extra.name.span(),
            cause,
            format!("keep {MAX_MEMBERS} or fewer; five suit most clusters"),
        ))
    })
}

fn check_pair(
    (earlier, earlier_address): &(Node, Address),
    (node, address): &(Node, Address),
    table: &NodeTable,
) -> Result<(), Mistake> {
    let both = format!("nodes {} and {}", earlier.name, node.name);
    let are_present = !earlier.removed && !node.removed;
    let (span, cause, remedy) = if are_present && earlier.name.eq_ignore_ascii_case(&node.name) {
        // Some file systems ignore case, and each node has a folder.
        (table.name.span(), format!("{both} have the same name"), "give each node its own name")
    } else if earlier.id == node.id && (are_present || earlier.founding == node.founding) {
        let remedy =
            "restore the ids that `init` and `member add` wrote: each node has its own, for life";
        (table.id.span(), format!("{both} have the same id"), remedy)
    } else if are_present && earlier_address == address {
        (
            table.address.span(),
            format!("{both} have the same address"),
            "give each node its own host or port",
        )
    } else if are_present && earlier_address.is_other_version_than(address) {
        let cause = format!("{both} cannot reach each other: one is on IPv4 and one on IPv6");
        (table.address.span(), cause, "use one IP version for all nodes")
    } else if earlier.site != node.site && earlier.site.to_lowercase() == node.site.to_lowercase() {
        let cause = format!(
            "the sites {} and {} differ only in case, and would count as two",
            earlier.site, node.site
        );
        (table.site.span(), cause, "spell each site one way")
    } else {
        return Ok(());
    };
    Err(Mistake::new(span, cause, remedy))
}

/// The first founding node of each site.
fn sites(tables: &[NodeTable]) -> Vec<&Spanned<String>> {
    let founding = tables.iter().filter(|table| table.is_founding());
    founding.map(|table| &table.site).unique().collect()
}

pub fn min_sites(given: Option<&Spanned<i64>>, tables: &[NodeTable]) -> Result<u8, Mistake> {
    let sites = sites(tables);
    let all = || tables.iter().map(|table| &table.site).unique();
    match (given, &sites[..]) {
        (None, [_]) => Ok(1),
        (None, [_, second]) => Err(Mistake::new(
            second.span(),
            "there are two sites, and min_sites is not set",
            "set min_sites (--min-sites for `init`): with 2, a commit survives the loss of a site, but the cluster stops until `takeover`; with 1 it can go on in one site, and lose commits with it. A standby in a third site avoids the choice",
        )),
        (None, _) => Ok(2),
        (Some(given), _) if (1..=all().count() as i64).contains(given.get_ref()) => {
            Ok(*given.get_ref() as u8)
        }
        (Some(given), _) => Err(Mistake::new(
            given.span(),
            format!("min_sites is {given}, and the nodes' sites are: {}", all().join(", ")),
            format!("choose a number from 1 to {}", all().count()),
        )),
    }
}

pub fn prefer_site(
    given: Option<&Spanned<String>>,
    tables: &[NodeTable],
) -> Result<String, Mistake> {
    let all = || tables.iter().map(|table| &table.site).unique();
    match given {
        None => Ok(sites(tables)[0].get_ref().clone()),
        Some(given) if all().contains(&given) => Ok(given.get_ref().clone()),
        Some(given) => Err(Mistake::new(
            given.span(),
            format!("no node is in the preferred site, {:?}", given.get_ref()),
            format!("choose one of: {}", all().join(", ")),
        )),
    }
}
