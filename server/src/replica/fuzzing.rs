use super::messages::{Message, Question};
use crate::fleet::Amendment;

fn encode(message: &Message) -> Vec<u8> {
    rmp_serde::to_vec_named(message).expect("a message to be sent")
}

/// A message that is understood can be passed on without a change.
pub fn replica_message(bytes: &[u8]) -> bool {
    let Ok(message) = rmp_serde::from_slice(bytes) else { return false };
    let sent = encode(&message);
    assert_eq!(encode(&rmp_serde::from_slice(&sent).expect("a message as it was sent")), sent);
    true
}

/// One of each shape.
pub fn replica_messages() -> Vec<Vec<u8>> {
    let cluster = || "prod".parse().expect("a cluster's name");
    let node = || "n1".parse().expect("a node's name");
    let questions = [
        Question::Connected(vec![(cluster(), node())]),
        Question::Record(cluster(), node(), vec![8, 1]),
        Question::Amend(cluster(), Amendment::Adopt(vec![1, 0x80])),
        Question::Amend(cluster(), Amendment::Retire(vec![node()])),
        Question::Routes,
    ];
    let others = [Message::Answer(7, vec![0xc3]), Message::Replan(vec![cluster()])];
    let all = questions.into_iter().map(|question| Message::Question(7, question)).chain(others);
    all.map(|message| encode(&message)).collect()
}
