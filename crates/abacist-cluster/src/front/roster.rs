//! The workers that a front knows of, and its turns at each route.

use crate::{
    Broker, Member,
    broker::{ANNOUNCEMENTS, ROLL_CALL, Route, unreachable},
    line::LONGEST_SILENCE,
    locked,
};
use abacist_runtime::{Load, Turns};
use abacist_types::{
    ErrorKind::{Busy, Setup},
    Isolation, Language, Result,
};
use futures::StreamExt;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::{
    sync::watch,
    time::{Instant, interval, sleep_until, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

const TIERS: [Isolation; 3] = [Isolation::Namespaces, Isolation::Gvisor, Isolation::Landlock];
const TIME_FOR_A_ROLL_CALL: Duration = Duration::from_millis(300);
/// From a front's start, for a worker that is starting too.
const TIME_TO_COME: Duration = Duration::from_secs(3);
/// For a route's last worker, or the broker, to restart.
const TIME_TO_RETURN: Duration = Duration::from_secs(15);

pub(crate) struct Roster {
    broker: Broker,
    started: Instant,
    members: Mutex<HashMap<String, (Member, Instant)>>,
    lanes: Vec<Lane>,
    news: watch::Sender<()>,
}

pub(crate) struct Lane {
    pub route: Route,
    /// As many as its workers have slots, so that the broker's queue stays short, and tenants are
    /// served in turn.
    pub turns: Turns,
    staff: Mutex<Staff>,
}

#[derive(Clone, Copy)]
enum Staff {
    NeverSeen,
    Present,
    GoneSince(Instant),
}

impl Member {
    fn serves(&self, route: Route) -> bool {
        self.isolation == route.tier && self.languages.contains(&route.language.to_string())
    }
}

impl Roster {
    /// It is kept up to date until the handle is dropped.
    pub async fn call(broker: &Broker, queue: usize) -> Result<(Arc<Self>, AbortOnDropHandle<()>)> {
        let routes =
            TIERS.map(|tier| Language::all().map(move |language| Route { tier, language }));
        let lane =
            |route| Lane { route, turns: Turns::new(1, queue), staff: Staff::NeverSeen.into() };
        let roster = Arc::new(Self {
            broker: broker.clone(),
            started: Instant::now(),
            members: Mutex::default(),
            lanes: routes.into_iter().flatten().map(lane).collect(),
            news: watch::Sender::new(()),
        });
        let (mut announcements, own) = (broker.subscribe(ANNOUNCEMENTS).await?, roster.clone());
        broker.using(broker.client.publish(ROLL_CALL, "".into()).await)?;
        let listening = tokio::spawn(async move {
            let mut looks = interval(Duration::from_secs(1));
            loop {
                tokio::select! {
                    biased;
                    Some(message) = announcements.next() => {
                        serde_json::from_slice(&message.payload).into_iter().for_each(|one| own.hear(one));
                    }
                    _ = looks.tick() => own.keep(|_, heard| heard.elapsed() < LONGEST_SILENCE),
                }
            }
        });
        Ok((roster, AbortOnDropHandle::new(listening)))
    }

    fn hear(&self, member: Member) {
        if member.capacity == 0 {
            return self.forget(&member.id);
        }
        let mut members = locked(&self.members);
        if members.insert(member.id.clone(), (member, Instant::now())).is_none() {
            self.count(&members);
        }
    }

    /// Until it announces itself again.
    pub fn forget(&self, worker: &str) {
        self.keep(|member, _| member.id != worker);
    }

    fn keep(&self, stays: impl Fn(&Member, Instant) -> bool) {
        let mut members = locked(&self.members);
        let before = members.len();
        members.retain(|_, (member, heard)| stays(member, *heard));
        if members.len() < before {
            self.count(&members);
        }
    }

    fn count(&self, members: &HashMap<String, (Member, Instant)>) {
        for lane in &self.lanes {
            let serving = members.values().filter(|(member, _)| member.serves(lane.route));
            let slots: usize = serving.map(|(member, _)| member.capacity).sum();
            // Those that wait must come through, to be told that there is no worker.
            lane.turns.resize(slots.max(1));
            let mut staff = locked(&lane.staff);
            *staff = match *staff {
                _ if slots > 0 => Staff::Present,
                Staff::Present => Staff::GoneSince(Instant::now()),
                absent => absent,
            };
        }
        self.news.send_replace(());
    }

    /// So that all which are there have been heard.
    pub async fn settled(&self) {
        sleep_until(self.started + TIME_FOR_A_ROLL_CALL).await;
    }

    pub fn members(&self) -> Vec<Member> {
        let mut all: Vec<_> = locked(&self.members).values().map(|(one, _)| one.clone()).collect();
        all.sort_by(|one, other| (&one.host, &one.id).cmp(&(&other.host, &other.id)));
        all
    }

    pub fn tier_of(&self, worker: &str) -> Option<Isolation> {
        locked(&self.members).get(worker).map(|(member, _)| member.isolation)
    }

    fn lanes(&self, tiers: &[Isolation], language: Language) -> impl Iterator<Item = &Lane> {
        let is_meant =
            move |Route { tier, language: own }| own == language && tiers.contains(&tier);
        self.lanes.iter().filter(move |lane| is_meant(lane.route))
    }

    pub fn staffed(&self, tiers: &[Isolation], language: Language) -> Option<&Lane> {
        self.lanes(tiers, language).find(|lane| matches!(*locked(&lane.staff), Staff::Present))
    }

    /// The first of these tiers that has a worker for the language, once one has.
    pub async fn lane(&self, tiers: &[Isolation], language: Language) -> Result<&Lane> {
        let (mut news, asked) = (self.news.subscribe(), Instant::now());
        loop {
            let (is_up, staffed) = (self.broker.is_up(), self.staffed(tiers, language));
            let gone = |lane: &Lane| match *locked(&lane.staff) {
                Staff::NeverSeen => None,
                Staff::Present => Some(asked),
                Staff::GoneSince(time) => Some(time),
            };
            let gone_since = self.lanes(tiers, language).filter_map(gone).max();
            if let Some(lane) = staffed.filter(|_| is_up) {
                return Ok(lane);
            }
            let end = gone_since.map_or(self.started + TIME_TO_COME, |time| time + TIME_TO_RETURN);
            let next_look = end.min(Instant::now() + Duration::from_millis(100));
            if timeout_at(next_look, news.changed()).await.is_err() && next_look == end {
                let none = format!("no worker runs {language} in the {} tier", tiers[0]);
                let hint = format!("start `abacist worker -l {language} --isolation {}`", tiers[0]);
                return Err(match gone_since {
                    _ if !is_up => unreachable(),
                    Some(_) => Busy.error(none + " now").or_hint(hint),
                    None => Setup.error(none).or_hint(hint),
                });
            }
        }
    }

    /// The one with the fewest sessions, which is then counted as having one more.
    pub fn choose(&self, route: Route) -> Option<String> {
        let mut members = locked(&self.members);
        let serving =
            members.values_mut().map(|(member, _)| member).filter(|one| one.serves(route));
        let chosen = serving.min_by_key(|member| (member.sessions, fastrand::u32(..)))?;
        chosen.sessions += 1;
        Some(chosen.id.clone())
    }

    /// What runs and waits is this front's, and the capacity is the whole cluster's.
    pub fn load(&self) -> Load {
        let capacity = locked(&self.members).values().map(|(member, _)| member.capacity).sum();
        self.lanes.iter().map(|lane| lane.turns.load()).fold(
            Load { capacity, ..Load::default() },
            |sum, one| Load {
                running: sum.running + one.running,
                waiting: sum.waiting + one.waiting,
                ..sum
            },
        )
    }
}
