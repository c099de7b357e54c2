//! Reads the text of `cluster.toml`, and explains each mistake.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::{Spanned, Value};

use super::duration::format_duration;
use super::error::Mistake;
use super::nodes::{self, NodeTable};
use super::upstream::UpstreamTable;
use super::{Cluster, Ensemble, Error, FILE_NAME, FORMAT_VERSION, Spec, parse_duration};
use crate::wire::{MAX_PACKET, MIN_PACKET, PublicKey, SupersededProof};

const SECOND: Duration = Duration::from_secs(1);
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
pub(super) const TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(10)..=Duration::from_secs(3600);

/// Less is surely a mistake, such as 0 for "no limit" or a number of megabytes, and would drop outputs.
const LEAST_RETAIN: i64 = 1 << 20;

/// Read first, so that a newer file is not blamed for its new keys.
#[derive(Deserialize)]
struct Version {
    format: Option<Spanned<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format")]
    _format: i64,
    id: Spanned<String>,
    public_key: Spanned<String>,
    #[serde(default)]
    supersedes: Vec<Spanned<String>>,
    min_sites: Option<Spanned<i64>>,
    prefer_site: Option<Spanned<String>>,
    timeout: Option<Spanned<Value>>,
    recovery_time: Option<Spanned<Value>>,
    fault_growth: Option<Spanned<f64>>,
    resizing: Option<bool>,
    classic_layout: Option<bool>,
    max_packet: Option<Spanned<Value>>,
    retain: Option<Spanned<Value>>,
    session_expiry: Option<Spanned<Value>>,
    stage_backlog: Option<Spanned<Value>>,
    upstream: Option<UpstreamTable>,
    zookeeper: Option<Spanned<String>>,
    zookeeper_timeout: Option<Spanned<Value>>,
    #[serde(default)]
    http_tls: super::HttpTls,
    app: Option<Spanned<String>>,
    #[serde(default)]
    app_settings: toml::Table,
    #[serde(default)]
    node: Vec<NodeTable>,
}

pub fn read(dir: &Path) -> Result<String, Error> {
    let path = dir.join(FILE_NAME);
    let if_missing = "name the folder that holds cluster.toml, or make one with `diarchy init`";
    std::fs::read_to_string(&path).map_err(|error| Error::unreadable(&path, &error, if_missing))
}

pub fn parse(dir: &Path, text: &str) -> Result<Cluster, Error> {
    check(dir, text).map_err(|mistake| mistake.locate(&dir.join(FILE_NAME), text))
}

fn check(dir: &Path, text: &str) -> Result<Cluster, Mistake> {
    check_version(from_toml(text)?)?;
    let file: File = from_toml(text)?;
    let nodes = nodes::check(&file.node)?;
    let default = Spec::default();
    let packets = MIN_PACKET as i64..=MAX_PACKET as i64;
    let app =
        file.app.map(|app| nodes::label("name for an application", &app, char::is_alphanumeric));
    Ok(Cluster {
        dir: dir.into(),
        id: hexadecimal("id", &file.id)?,
        public_key: PublicKey(hexadecimal("public_key", &file.public_key)?),
        supersedes: file.supersedes.iter().map(superseded_proof).collect::<Result<_, _>>()?,
        min_sites: nodes::min_sites(file.min_sites.as_ref(), &file.node)?,
        prefer_site: nodes::prefer_site(file.prefer_site.as_ref(), &file.node)?,
        timeout: duration("timeout", file.timeout, TIMEOUTS)?.unwrap_or(default.timeout),
        recovery_time: duration(
            "recovery_time",
            file.recovery_time,
            Duration::from_millis(1)..=YEAR,
        )?
        .unwrap_or(default.recovery_time),
        session_expiry: duration("session_expiry", file.session_expiry, SECOND..=YEAR)?
            .unwrap_or(default.session_expiry),
        fault_growth: file.fault_growth.map(growth).transpose()?.unwrap_or(default.fault_growth),
        resizing: file.resizing.unwrap_or(default.resizing),
        classic_layout: file.classic_layout.unwrap_or(default.classic_layout),
        max_packet: bytes("max_packet", file.max_packet, packets)?
            .map_or(default.max_packet, |size| size as usize),
        retain: bytes("retain", file.retain, LEAST_RETAIN..=i64::MAX)?,
        stage_backlog: bytes("stage_backlog", file.stage_backlog, LEAST_RETAIN..=i64::MAX)?
            .unwrap_or(default.stage_backlog),
        upstream: file.upstream.map(UpstreamTable::check).transpose()?,
        zookeeper: Ensemble::check(file.zookeeper, file.zookeeper_timeout)?,
        app: app.transpose()?.unwrap_or(default.app),
        http_tls: file.http_tls,
        app_settings: file.app_settings,
        nodes,
        data_folders: Default::default(),
    })
}

fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T, Mistake> {
    toml::from_str(text).map_err(|error| {
        let cause = error.message().replace(" field `", " key `");
        let remedy = if cause.starts_with("unknown key") {
            "correct or remove that key; settings for the whole cluster go above the first [table]"
        } else if cause.starts_with("unknown variant") {
            "write one of those words, in double quotes"
        } else if cause.starts_with("missing key") {
            "add that key, as it is in the other nodes' copies of the file"
        } else {
            "correct that line: it should read key = value, once for each key, with text in double quotes"
        };
        Mistake::new(error.span(), cause, remedy)
    })
}

fn check_version(version: Version) -> Result<(), Mistake> {
    match version.format {
        Some(format) if format.get_ref().as_integer() == Some(FORMAT_VERSION) => Ok(()),
        Some(format) => Err(Mistake::new(
            format.span(),
            format!("the file has format {format}, and this release reads format {FORMAT_VERSION}"),
            "upgrade diarchy, or restore the line that `init` wrote",
        )),
        None => Err(Mistake::new(
            0..0,
            "the key `format` is missing",
            "copy the file from another node, or make a new cluster with `diarchy init`",
        )),
    }
}

pub(super) fn hexadecimal<const N: usize>(
    key: &str,
    text: &Spanned<String>,
) -> Result<[u8; N], Mistake> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text.get_ref(), &mut bytes).map_err(|_| {
        let cause = format!("{key} is not {} hexadecimal digits", 2 * N);
        Mistake::new(text.span(), cause, "copy that line from another node's file")
    })?;
    Ok(bytes)
}

fn superseded_proof(text: &Spanned<String>) -> Result<SupersededProof, Mistake> {
    hexadecimal("an item of supersedes", text).map(SupersededProof)
}

pub(super) fn duration(
    key: &str,
    value: Option<Spanned<Value>>,
    range: RangeInclusive<Duration>,
) -> Result<Option<Duration>, Mistake> {
    let Some(value) = value else { return Ok(None) };
    let duration = value.get_ref().as_str().and_then(|text| parse_duration(text).ok());
    let fault = match duration {
        Some(duration) if range.contains(&duration) => return Ok(Some(duration)),
        Some(_) => "is out of range",
        None => "is not a duration",
    };
    let (least, most) = (format_duration(*range.start()), format_duration(*range.end()));
    let remedy =
        format!("write a number and a unit, such as \"2s\" or \"5m\", from {least} to {most}");
    Err(Mistake::new(value.span(), format!("{key} = {value} {fault}"), remedy))
}

fn bytes(
    key: &str,
    value: Option<Spanned<Value>>,
    range: RangeInclusive<i64>,
) -> Result<Option<u64>, Mistake> {
    let Some(value) = value else { return Ok(None) };
    if let Some(count) = value.get_ref().as_integer().filter(|count| range.contains(count)) {
        return Ok(Some(count as u64));
    }
    let limits = match range.into_inner() {
        (least, i64::MAX) => format!("{least} or more"),
        (least, most) => format!("from {least} to {most}"),
    };
    let remedy =
        format!("write a number of bytes, {limits}, with no quotes or unit; or remove the line");
    Err(Mistake::new(value.span(), format!("{key} cannot be {value}"), remedy))
}

fn growth(value: Spanned<f64>) -> Result<f64, Mistake> {
    let factor = *value.get_ref();
    (factor > 0.0 && factor <= 1e6).then_some(factor).ok_or_else(|| {
        Mistake::new(
            value.span(),
            format!("fault_growth cannot be {factor}"),
            "choose a number above 0, up to a million; 1 is usual",
        )
    })
}
