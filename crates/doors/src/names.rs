//! A sandbox's name server. It looks nothing up: every name leads to the gateway.

use std::{net::Ipv4Addr, sync::Arc};

use esclusa_broker::{CAPTURE_ADDRESS, Session};
use esclusa_protocol::{
    Host,
    control::{Listener, Role},
};
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, ResourceRecord, TYPE, rdata::RData};
use tokio::net::UdpSocket;

pub async fn serve_names(session: Arc<Session>, socket: UdpSocket, listeners: Vec<Listener>) {
    let (mut query, mut last) = ([0; 1500], String::new());
    while let Ok((length, client)) = socket.recv_from(&mut query).await {
        if let Some((name, answer)) = answer(&query[..length], &listeners) {
            // A resolver asks for each family of address in turn.
            if name != last {
                session.note_lookup(&name).await;
                last = name;
            }
            // A client that has gone needs no answer.
            let _ = socket.send_to(&answer, client).await;
        }
    }
}

fn answer(query: &[u8], listeners: &[Listener]) -> Option<(String, Vec<u8>)> {
    let question =
        Packet::parse(query).ok().filter(|query| !query.has_flags(PacketFlag::RESPONSE))?;
    let mut reply = Packet::new_reply(question.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    let question = question.questions.into_iter().next()?;
    let name = question.qname.to_string();
    if question.qtype == QTYPE::TYPE(TYPE::A)
        && let Ok(host) = name.parse()
    {
        let address = RData::A(address_of(&host, listeners).into());
        reply.answers.push(ResourceRecord::new(question.qname.clone(), CLASS::IN, 300, address));
    }
    reply.questions.push(question);
    Some((name, reply.build_bytes_vec().ok()?))
}

fn address_of(host: &Host, listeners: &[Listener]) -> Ipv4Addr {
    // Raw TCP names no host, so each granted host has an address of its own.
    let own = listeners
        .iter()
        .find(|listener| matches!(&listener.role, Role::Tcp(granted) if granted.host == *host));
    match (own, host) {
        (Some(listener), _) => *listener.address.ip(),
        // Dev servers use such names for themselves.
        (None, Host::Name(name)) if name.ends_with(".localhost") => Ipv4Addr::LOCALHOST,
        (None, _) => CAPTURE_ADDRESS,
    }
}
