//! What happened, in one order.
//!
//! `subject` says what a question is about. For each of its clusters, `history` turns records into
//! lines and `diagnosis` does so for incidents; `order` makes one bounded list of them.

mod diagnosis;
mod history;
mod order;
mod states;
mod subject;

use fleetdiag_model::{Happening, Incident, Period};
use fleetdiag_proto::{decode, encode, v1};
use fleetdiag_store::{IncidentFilter, Scan};
use jiff::{SignedDuration, Timestamp};
use tonic::Status;

use self::history::Reader;
use self::subject::{Focus, Subject};
use super::Scope;
use super::long::{Folded, LongQuery};
use super::period::{holds, period, shifted};
use crate::access::View;
use crate::error::invalid_status;

const LINES_DEFAULT: usize = 200;
const LINES_MAX: usize = 10_000;
/// How much of an incident's timeline is before it began, and how much after it ended.
const AROUND_AN_INCIDENT: (SignedDuration, SignedDuration) =
    (SignedDuration::from_mins(30), SignedDuration::from_mins(2));
/// Checks are repeated every minute, so this much before the start tells how each stood then; and
/// this much after the end holds the late reports of what happened before it.
const MARGIN: SignedDuration = SignedDuration::from_mins(2);

pub(super) async fn get(
    view: &View,
    request: v1::GetTimelineRequest,
) -> Result<v1::GetTimelineResponse, Status> {
    let now = view.now();
    let since: Option<Timestamp> = decode("since", request.since).map_err(invalid_status)?;
    let until: Option<Timestamp> = decode("until", request.until).map_err(invalid_status)?;
    let limit =
        if request.limit == 0 { LINES_DEFAULT } else { LINES_MAX.min(request.limit as usize) };
    let scope =
        Scope::new(view, &request.cluster_glob, &request.node_glob, &request.selector).await?;
    let (subject, members) = Subject::find(view, &scope, request.subject.trim()).await?;
    let (period, anchor) = match &subject {
        Subject::Incident(incident) => period_of(incident, since, until, now)?,
        _ => period(since, until, now).map(|period| (period, period.until))?,
    };
    // An incident's changes and notes are its own, however long before or after it.
    let asked =
        Period { since: since.unwrap_or(Timestamp::MIN), until: until.unwrap_or(Timestamp::MAX) };

    let query = LongQuery::begin(view).await?;
    let (mut lines, mut omitted, mut is_known) = (Vec::new(), 0, false);
    for member in members {
        let name = member.cluster.name.clone();
        let focus = Focus::new(&subject, &scope, &member, now).await?;
        let mut scan = Scan::new(name.clone());
        (scan.since, scan.until) =
            (Some(shifted(period.since, -MARGIN)), Some(shifted(period.until, MARGIN)));
        scan.node = subject.node().map(str::to_owned);
        let reader = Reader::new(focus, period, member.cluster.added);
        let Folded { state: reader, holes, .. } =
            query.fold(vec![scan], reader, Reader::read).await?;

        let (mut incidents, told) = match &subject {
            Subject::Incident(incident) => (vec![Incident::clone(incident)], asked),
            _ => {
                let filter = IncidentFilter::all()
                    .of([name.clone()])
                    .between(Some(period.since), Some(period.until));
                (query.in_time(view.incidents(filter)).await?, period)
            }
        };
        view.attach_notes(&mut incidents).await?;
        let arrange = move || {
            let (mut own, focus, dropped) = reader.finish(!holes.is_empty());
            incidents.retain(|incident| focus.has_incident(incident));
            let of_incidents = incidents.iter().flat_map(|it| diagnosis::lines(it, &focus, told));
            own.extend(of_incidents.filter(|line: &Happening| holds(told, line.time)));
            own.iter_mut().for_each(|line| line.cluster = name.to_string());
            lines.extend(order::folded(own));
            let cut = order::keep_most_telling(&mut lines, limit, anchor);
            (lines, dropped + cut, focus.is_known || !incidents.is_empty())
        };
        let (kept, cut, knows) = query.compute(arrange).await?;
        (lines, omitted, is_known) = (kept, omitted + cut, is_known || knows);
    }
    if !is_known {
        subject.check_unknown(&scope, view).await?;
    }
    Ok(v1::GetTimelineResponse {
        now: encode(now),
        since: encode(period.since),
        until: encode(period.until),
        happenings: encode(lines),
        omitted,
    })
}

/// The time to read for an incident, and the instant that matters most in it.
fn period_of(
    incident: &Incident,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    now: Timestamp,
) -> Result<(Period, Timestamp), Status> {
    let (before, after) = AROUND_AN_INCIDENT;
    let end = incident.ended.map(|ended| shifted(ended, after)).filter(|end| since < Some(*end));
    let until = until.or(end);
    let start = incident.started.map(|started| shifted(started, -before));
    let since = since.or(start.filter(|start| until.is_none_or(|until| *start < until)));
    period(since, until, now).map(|period| (period, incident.started.unwrap_or(period.until)))
}
