//! What a service's own replies have told a session that its GraphQL ids stand for.

use std::collections::{HashMap, VecDeque};

use esclusa_gate::Lesson;
use futures_util::{StreamExt, stream};
use http::Response;
use http_body_util::{BodyExt, BodyStream, StreamBody};
use parking_lot::Mutex;

use crate::{Session, Stream, body::MEMORY};

const MOST_IDS: usize = 20_000;
/// A longer reply is passed on, and teaches nothing.
const LARGEST_REPLY: usize = 8 << 20;

/// A service's name, and an id.
type Key = (String, String);

/// The oldest are forgotten first. An id that is forgotten only asks.
#[derive(Default)]
pub(crate) struct Nodes(Mutex<(HashMap<Key, String>, VecDeque<Key>)>);

impl Nodes {
    pub fn name(&self, service: &str, id: &str) -> Option<String> {
        self.0.lock().0.get(&(service.to_owned(), id.to_owned())).cloned()
    }

    fn remember(&self, service: &str, learnt: Vec<(String, String)>) {
        let (names, order) = &mut *self.0.lock();
        for (id, name) in learnt {
            let key = (service.to_owned(), id);
            if names.insert(key.clone(), name).is_none() {
                order.push_back(key);
            }
            if let Some(oldest) = (order.len() > MOST_IDS).then(|| order.pop_front()).flatten() {
                names.remove(&oldest);
            }
        }
    }
}

/// The reply waits until it has been read, so that the agent cannot use an id before it is known.
pub(crate) async fn learn(
    response: Response<Stream>,
    lesson: Lesson,
    service: &str,
    session: &Session,
) -> Response<Stream> {
    if !response.status().is_success() {
        return response;
    }
    let (head, mut body) = response.into_parts();
    let (mut frames, mut text, mut charge) = (Vec::new(), Vec::new(), session.memory.open(MEMORY));
    let rest = loop {
        let Some(frame) = body.frame().await else {
            session.nodes.remember(service, lesson.learn(&text));
            break None;
        };
        let data = frame.as_ref().ok().and_then(|frame| frame.data_ref());
        let fits = data.is_some_and(|it| {
            text.len() + it.len() <= LARGEST_REPLY && charge.add(2 * it.len()).is_ok()
        });
        text.extend_from_slice(data.map_or(&[], |data| data));
        frames.push(frame);
        if !fits {
            break Some(BodyStream::new(body));
        }
    };
    let all = stream::iter(frames).chain(stream::iter(rest).flatten());
    Response::from_parts(head, StreamBody::new(all).boxed_unsync())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_belong_to_their_service_and_the_oldest_make_room() {
        let nodes = Nodes::default();
        nodes.remember("a", (0..=MOST_IDS).map(|id| (id.to_string(), "o/n".into())).collect());
        let names =
            [("a", "0"), ("a", "1"), ("b", "1")].map(|(service, id)| nodes.name(service, id));
        assert_eq!(names, [None, Some("o/n".into()), None]);
    }
}
