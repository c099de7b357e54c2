//! A sample as Prometheus series.

use std::fmt;
use std::sync::Arc;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;

use super::Sample;
use crate::protocol::NodeSet;
use crate::service::Latencies;

pub(super) fn encode(sample: Arc<Sample>) -> String {
    let (mut registry, mut text) = (Registry::with_prefix("diarchy"), String::new());
    registry.register_collector(Box::new(Series(sample)));
    prometheus_text::encode(&mut text, &registry).expect("a String has room");
    text
}

#[derive(Debug)]
struct Series(Arc<Sample>);

impl Collector for Series {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let mut page = Page(encoder);
        page.node(&self.0)?;
        page.roster(&self.0)?;
        page.events(&self.0)
    }
}

struct Page<'a>(DescriptorEncoder<'a>);

fn gauge(value: impl TryInto<i64>) -> ConstGauge {
    ConstGauge::new(value.try_into().unwrap_or(i64::MAX))
}

impl Page<'_> {
    fn node(&mut self, sample: &Sample) -> fmt::Result {
        let Sample { status, meters, .. } = sample;
        let (view, id) = (&status.view, Some(status.id));
        let gauges: [(_, _, u64); _] = [
            ("ready", "Whether /ready succeeds.", sample.unreadiness().is_none().into()),
            ("term", "The term that this node is in.", view.term.0),
            ("has_sequencer", "Whether it hears a sequencer.", view.sequencer.is_some().into()),
            ("is_sequencer", "Whether it is the sequencer.", (view.sequencer == id).into()),
            ("is_processor", "Whether it is the processor.", (view.processor == id).into()),
            ("last_index", "The index of its last entry.", status.last.index.0),
            ("commit_index", "The last index that it knows to be committed.", status.commit.0),
            ("applied_index", "The last index that it has applied.", status.applied.0),
            ("recent_faults", "The faults that now lower its rank.", status.faults.into()),
            ("refusing_messages", "Whether it would refuse one.", status.busy.is_some().into()),
            ("linked_peers", "The nodes to which it has a link.", status.linked.len() as u64),
            ("pending_timers", "The application's timers.", sample.pending_timers as u64),
            ("sessions", "The client sessions that are kept.", status.sessions as u64),
        ];
        gauges.into_iter().try_for_each(|(name, help, it)| self.one(name, help, gauge(it)))?;
        let age = ConstGauge::new(sample.taken.elapsed().as_secs_f64());
        self.one("sample_age_seconds", "Since the event loop left these figures.", age)?;
        let help = "From append to apply, for the entries that it appended as the sequencer.";
        self.histogram("commit_latency_seconds", help, &meters.commits)?;
        self.histogram("flush_latency_seconds", "For each flush of its log.", &meters.flushes)
    }

    fn roster(&mut self, Sample { status, lags, .. }: &Sample) -> fmt::Result {
        let roster = &status.roster;
        let flags = |nodes: NodeSet| {
            roster.members.iter().map(move |it| (&*it.name, gauge(nodes.contains(it.id))))
        };
        let help = "Whether commits wait for the member.";
        self.family("member_in_sync", help, "member", flags(roster.in_sync))?;
        self.family("member_votes", "Whether the member votes.", "member", flags(roster.voters))?;
        let help = "The sites that a quorum must span.";
        self.one("min_sites", help, gauge(status.min_sites))?;
        let lags =
            lags.iter().filter_map(|&(id, lag)| Some((&*roster.member(id)?.name, gauge(lag))));
        let help = "On the sequencer, the entries that the member has yet to acknowledge.";
        self.family("member_lag_entries", help, "member", lags)
    }

    /// The encoder adds `_total` to each name.
    fn events(&mut self, Sample { status, meters, .. }: &Sample) -> fmt::Result {
        let counters = [
            ("elections_won", "Times that it became the sequencer.", meters.elections_won),
            ("steps_down", "Times that it ceased to be the sequencer.", meters.steps_down),
            ("roster_changes", "Rosters that it has appended.", meters.rosters_appended),
            ("relayed_credentials", "Received from ZooKeeper.", meters.credentials_relayed),
        ];
        for (name, help, count) in counters {
            self.one(name, help, ConstCounter::new(count))?;
        }
        let faults = [
            ("dropped", meters.drops),
            ("slow_flush", meters.slow_flushes),
            ("zookeeper_session", meters.zookeeper_sessions_lost),
        ];
        let faults = faults.map(|(cause, count)| (cause, ConstCounter::new(count)));
        self.family("faults", "Its faults since it started.", "cause", faults)?;
        let dropped = status.dropped.iter().map(|(why, count)| (&**why, ConstCounter::new(*count)));
        self.family("dropped_datagrams", "Received, and thrown away.", "cause", dropped)
    }

    fn one(&mut self, name: &str, help: &str, metric: impl EncodeMetric) -> fmt::Result {
        metric.encode(self.0.encode_descriptor(name, help, None, metric.metric_type())?)
    }

    fn family<'v>(
        &mut self,
        name: &str,
        help: &str,
        label: &str,
        series: impl IntoIterator<Item = (&'v str, impl EncodeMetric)>,
    ) -> fmt::Result {
        let mut series = series.into_iter().peekable();
        let Some((_, first)) = series.peek() else { return Ok(()) };
        let mut encoder = self.0.encode_descriptor(name, help, None, first.metric_type())?;
        series.try_for_each(|(value, it)| it.encode(encoder.encode_family(&[(label, value)])?))
    }

    fn histogram(&mut self, name: &str, help: &str, latencies: &Latencies) -> fmt::Result {
        let mut encoder = self.0.encode_descriptor(name, help, None, MetricType::Histogram)?;
        let (sum, count) = (latencies.seconds(), latencies.count());
        encoder.encode_histogram::<NoLabelSet>(sum, count, &latencies.buckets(), None)
    }
}
