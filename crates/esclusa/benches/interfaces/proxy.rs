//! Curl's requests from inside a sandbox, against the same straight to the service.

use bytes::Bytes;
use esclusa_testkit::{Mock, reply};

use crate::{
    by_turns, seconds,
    support::{outside, service, user},
};

pub fn run() {
    for (size, count) in [(1_000, 20_000), (10_000, 20_000), (10_000_000, 20), (100_000_000, 2)] {
        let body = Bytes::from_iter(b"some words, ".iter().copied().cycle().take(size));
        let mock = Mock::raw(false, move |_| std::future::ready(reply(body.clone())));
        let rig = user(&["curl"], &service(&mock, &[("GET /**", "private-read")]));
        let at_once = if count > 32 { 32 } else { 1 };
        let fetch = format!(
            "curl -fsS -Z --no-progress-meter --parallel-max {at_once} '{}' >/dev/null",
            mock.url("a.test", &format!("/[1-{count}]"))
        );
        let direct =
            format!("{fetch} --cacert ../root.pem --resolve a.test:{}:127.0.0.1", mock.port);
        let mut agent = rig.shell(&[]);
        let (without, with) = by_turns(3, || {
            (seconds(|| outside(&rig, &direct)), seconds(|| assert_eq!(agent.run(&fetch), "")))
        });
        println!(
            "proxy, {size} bytes, {at_once} at once: {:.0}/s, {:.2} of the direct rate",
            f64::from(count) / with,
            without / with
        );
    }
}
