//! A stream of bytes between two processes, over plain NATS messages.
//!
//! Nothing is sent twice. If a message is lost, or the other end falls silent, the stream ends, and
//! the front decides what can be tried again.

use crate::Broker;
use abacist_types::Result;
use async_nats::{Message, Subject, Subscriber};
use futures::{FutureExt, StreamExt, future::BoxFuture};
use std::{
    future::ready,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};
use tokio::{
    io::{AsyncWriteExt, DuplexStream, ReadHalf, duplex, split},
    sync::{Notify, mpsc},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::{bytes::Bytes, io::ReaderStream};

/// Dropping it closes it, once what was written has gone out.
pub(crate) type Line = DuplexStream;

const BEAT: Duration = Duration::from_secs(1);
pub(crate) const LONGEST_SILENCE: Duration = Duration::from_secs(6);
/// Well under the broker's default `max_payload`.
const CHUNK: usize = 128 << 10;
/// What may be under way, unread. The broker drops a client that lets much pile up.
const WINDOW: u64 = 8 * CHUNK as u64;

#[derive(Debug, Default, PartialEq)]
struct Head {
    /// The bytes that its sender had sent before this packet.
    offset: u64,
    /// Those that its sender has passed on to its reader.
    consumed: u64,
    is_last: bool,
}

impl Head {
    const BYTES: usize = 17;

    fn packet(&self, content: &[u8]) -> Vec<u8> {
        let is_last = [self.is_last.into()];
        [&self.offset.to_be_bytes()[..], &self.consumed.to_be_bytes(), &is_last, content].concat()
    }

    fn of(packet: &[u8]) -> Option<Self> {
        let number = |at: usize| Some(u64::from_be_bytes(*packet.get(at..)?.first_chunk()?));
        Some(Self { offset: number(0)?, consumed: number(8)?, is_last: *packet.get(16)? != 0 })
    }
}

/// One end of a line that nobody has answered yet.
pub(crate) struct Invitation {
    broker: Broker,
    pub address: Subject,
    inbox: Subscriber,
    interrupted: BoxFuture<'static, ()>,
}

impl Invitation {
    pub async fn new(broker: &Broker) -> Result<Self> {
        let (interrupted, address) = (broker.interrupted().boxed(), broker.client.new_inbox());
        let inbox = broker.subscribe(&address).await?;
        Ok(Self { broker: broker.clone(), address: address.into(), inbox, interrupted })
    }

    /// `early` is the start of the stream, which has gone out with the invitation. `None` if the
    /// broker knows of nobody who could answer, or has been lost.
    pub async fn answered(mut self, early: usize) -> Option<Line> {
        let first = tokio::select! {
            first = self.inbox.next() => first?,
            () = &mut self.interrupted => return None,
        };
        let peer = first.reply.clone()?;
        Some(self.start(peer, Start::Inviting { first, early: early as u64 }))
    }

    fn start(self, peer: Subject, start: Start) -> Line {
        let (line, wire) = duplex(2 * CHUNK);
        tokio::spawn(self.pump(peer, start, wire));
        line
    }

    async fn pump(self, peer: Subject, start: Start, wire: DuplexStream) {
        let Self { broker, address, mut inbox, interrupted } = self;
        let ((from_the_user, mut to_the_user), (arrived, mut arrivals)) =
            (split(wire), mpsc::unbounded_channel());
        let end = End { broker, address, peer, counts: Counts::default() };
        let (mut next, mut received, sent, first_beat) = match start {
            Start::Inviting { first, early } => (Some(first), 0, early, BEAT),
            Start::Answering { early } => {
                let received = early.len() as u64;
                let _ = arrived.send(early);
                (None, received, 0, Duration::ZERO)
            }
        };
        let receive = async {
            let arrived = arrived;
            loop {
                let message = match next.take() {
                    Some(first) => first,
                    None => timeout(LONGEST_SILENCE, inbox.next()).await.ok()??,
                };
                // One with no sender is the broker's word that nobody listens there any more.
                let (sender, head) = (message.reply?, Head::of(&message.payload)?);
                if sender != end.peer {
                    end.turn_away(sender).await?;
                    continue;
                }
                let content = message.payload.slice(Head::BYTES..);
                if head.offset != received || head.is_last {
                    return Some(());
                }
                received += content.len() as u64;
                if end.counts.acknowledged.swap(head.consumed, Relaxed) != head.consumed {
                    end.counts.news.notify_one();
                }
                let _ = arrived.send(content);
            }
        };
        let converse = async {
            tokio::select! {
                _ = end.send(from_the_user, sent, first_beat) => {}
                _ = receive => {}
                () = interrupted => {}
            }
        };
        let deliver = async {
            while let Some(content) = arrivals.recv().await {
                to_the_user.write_all(&content).await.ok()?;
                end.counts.consumed.fetch_add(content.len() as u64, Relaxed);
                end.counts.news.notify_one();
            }
            Some(())
        };
        tokio::join!(converse, deliver);
    }
}

/// Takes up an invitation.
pub(crate) async fn answer(broker: &Broker, address: &str, early: Bytes) -> Result<Line> {
    Ok(Invitation::new(broker).await?.start(address.into(), Start::Answering { early }))
}

enum Start {
    Inviting { first: Message, early: u64 },
    Answering { early: Bytes },
}

struct End {
    broker: Broker,
    address: Subject,
    peer: Subject,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    consumed: AtomicU64,
    /// What the other end has consumed.
    acknowledged: AtomicU64,
    news: Notify,
}

impl End {
    async fn send(
        &self,
        from_the_user: ReadHalf<DuplexStream>,
        mut offset: u64,
        first_beat: Duration,
    ) -> Option<()> {
        let Counts { consumed, acknowledged, news } = &self.counts;
        let (mut reported, mut next_beat) = (0, Instant::now() + first_beat);
        let mut chunks = ReaderStream::with_capacity(from_the_user, CHUNK);
        loop {
            let has_room = offset.saturating_sub(acknowledged.load(Relaxed)) < WINDOW;
            let content = tokio::select! {
                biased;
                // A timer would wait for its next millisecond.
                () = ready(()), if next_beat <= Instant::now() => Some(Bytes::new()),
                chunk = chunks.next(), if has_room => chunk.transpose().ok()?,
                () = sleep_until(next_beat) => Some(Bytes::new()),
                () = news.notified() => match consumed.load(Relaxed) - reported < WINDOW / 4 {
                    true => continue,
                    false => Some(Bytes::new()),
                },
            };
            let (is_last, content) = (content.is_none(), content.unwrap_or_default());
            reported = consumed.load(Relaxed);
            let packet = Head { offset, consumed: reported, is_last }.packet(&content);
            let (peer, address) = (self.peer.clone(), self.address.clone());
            self.broker.client.publish_with_reply(peer, address, packet.into()).await.ok()?;
            (offset, next_beat) = (offset + content.len() as u64, Instant::now() + BEAT);
            if is_last {
                return Some(());
            }
        }
    }

    /// A second worker can get the same ticket.
    async fn turn_away(&self, stranger: Subject) -> Option<()> {
        self.broker.client.publish(stranger, Bytes::new()).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), ..Default::default() })]

        #[test]
        fn a_head_is_read_whole_or_not_at_all(offset: u64, consumed: u64, is_last: bool, cut in 0..Head::BYTES) {
            let head = Head { offset, consumed, is_last };
            let packet = head.packet(b"content");
            prop_assert_eq!(&packet[Head::BYTES..], b"content");
            prop_assert_eq!((Head::of(&packet[..cut]), Head::of(&packet)), (None, Some(head)));
        }
    }
}
