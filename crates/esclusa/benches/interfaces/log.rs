//! Queries over a long log, from the start of the process to its end.

use std::process::Stdio;

use crate::{
    filled::{generate::session, user_with_records},
    median, seconds,
};

pub fn run() {
    let (session, action) = (session(50), format!("{}-500", session(50)));
    for records in [1_000_000, 10_000_000] {
        let rig = user_with_records(records);
        for args in [
            &["activity", "--verdict", "deny"][..],
            &["activity", "--session", &session],
            &["activity", "--service", "chat"],
            &["activity", "--flagged"],
            &["activity", "issues/4242"],
            &["activity", "--last", "50"],
            &["sessions"],
            &["trace", &action],
        ] {
            let once = || {
                let mut command = rig.program(&rig.binary);
                assert!(
                    command
                        .arg("audit")
                        .args(args)
                        .stdout(Stdio::null())
                        .status()
                        .unwrap()
                        .success()
                );
            };
            let time = median((0..3).map(|_| seconds(once)));
            println!("audit {}: {time:.2} s over {records} records", args.join(" "));
        }
    }
}
