//! `esclusa serve`: live sessions, and calls of its API.

use std::{fs, thread};

use serde_json::json;

use crate::{
    median, seconds,
    served::{Holder, World},
};

const SESSIONS_EACH: usize = 5;
const AT_ONCE: usize = 8;
const CALLS: usize = 500;

pub fn run() {
    let world = World::new("[serve]\nsessions = 100000\nrequests_per_minute = 10000000");
    let agent = world.ana.open(json!({}));
    for words in [150, 1500] {
        let text = "some words ".repeat(words / 2);
        for (path, body) in [
            ("actions", world.read(&format!("/{}", text.replace(' ', "-")))),
            ("sanitize", json!({ "text": text })),
        ] {
            let (one, body) = (client(), body.to_string());
            let time = median((0..201).map(|_| seconds(|| call(&one, &agent, path, &body))));
            let many = || {
                let own = client();
                (0..CALLS).for_each(|_| call(&own, &agent, path, &body));
            };
            let all =
                seconds(|| thread::scope(|scope| (0..AT_ONCE).for_each(|_| _ = scope.spawn(many))));
            let rate = (AT_ONCE * CALLS) as f64 / all;
            println!(
                "api, {path}, {words} words: {:.2} ms; {rate:.0} calls/s, {AT_ONCE} at once",
                time * 1e3
            );
        }
    }
}

/// Each session has read a page with its user's credential, and keeps that connection.
pub fn sessions() {
    let world = World::new("[serve]\nsessions = 100000\nrequests_per_minute = 10000000");
    let add = |number| {
        let user = world.server.user(&world.rig, &format!("user-{number}"));
        user.ok(
            "PUT /v1/credentials/a",
            json!({ "value": format!("dummy-secret-of-user-{number}") }),
        );
        user
    };
    let (users, mut live) = (Vec::from_iter((0..1000 / SESSIONS_EACH).map(add)), 0);
    for goal in [1000, 10_000] {
        for user in users.iter().cycle().take(goal - live) {
            user.open(json!({ "task": "Read my mail" })).act(world.read("/inbox"));
        }
        live = goal;
        let status =
            fs::read_to_string(format!("/proc/{}/status", world.server.process.id())).unwrap();
        let size = status.lines().find_map(|line| {
            line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok()
        });
        println!("sessions, {live} of {} users: {} MiB", users.len(), size.unwrap() >> 10);
    }
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().new_agent()
}

fn call(client: &ureq::Agent, holder: &Holder, path: &str, body: &str) {
    let request = client
        .post(format!("{}/v1/{path}", holder.url))
        .header("authorization", format!("Bearer {}", holder.token));
    request.send(body).unwrap().body_mut().read_to_vec().unwrap();
}
