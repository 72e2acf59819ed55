//! SSH commands, clones and pushes, against the same server with and without esclusa.

use std::fs;

use crate::{
    by_turns,
    forge::Forge,
    seconds,
    support::{noise, outside},
    world::{World, peak_mib, reads},
};

fn direct_ssh(port: u16, root: &std::path::Path) -> String {
    let root = root.display();
    format!(
        "ssh -F /dev/null -p {port} -l deploy -i {root}/key -o UserKnownHostsFile={root}/known -o StrictHostKeyChecking=accept-new -o LogLevel=error"
    )
}

pub fn ssh() {
    let World { rig, host } = World::new(&reads(&["true"]));
    let (mut shell, ssh) = (rig.shell(&["--unattended"]), direct_ssh(host.port, &rig.root));
    let (direct, guarded) = by_turns(21, || {
        (
            seconds(|| outside(&rig, &format!("{ssh} 127.0.0.1 true"))),
            seconds(|| assert_eq!(shell.run("ssh app true; echo $?").trim(), "0")),
        )
    });
    println!(
        "ssh, a repeated command: {:.0} ms, {:.2} of a fresh direct one",
        guarded * 1e3,
        guarded / direct
    );
}

pub fn git() {
    for (over_ssh, megabytes) in [(true, 20), (true, 200), (false, 20), (false, 200)] {
        let forge = Forge::new(over_ssh);
        let rig = &forge.rig;
        for (index, file) in noise(megabytes * 1_000_000).chunks(100_000).enumerate() {
            fs::write(rig.work.join(format!("file{index}")), file).unwrap();
        }
        forge.outside("git add .; git commit -qm Files; git gc -q");
        let (url, git) = if over_ssh {
            let ssh = direct_ssh(forge.host.port, &rig.root);
            ("127.0.0.1:widget.git".into(), format!("git -c core.sshCommand='{ssh}'"))
        } else {
            let trust = format!("http.sslCAInfo={}/root.pem", rig.root.display());
            (forge.web.url("127.0.0.1", "/widget.git"), format!("git -c {trust}"))
        };
        let mut shell = forge.trusted();
        let mut both = |before: &str, script: &str| {
            by_turns(3, || {
                forge.outside(before);
                let direct =
                    seconds(|| forge.outside(&format!("{git} {}", script.replace("URL", &url))));
                forge.outside(before);
                let script = format!("git {}; echo $?", script.replace("URL", &forge.url));
                (direct, seconds(|| assert_eq!(shell.run(&script).trim(), "0")))
            })
        };
        let empty = "cd ../host/home; rm -rf widget.git; cp -r small.git widget.git";
        forge.outside("cd ../host/home; cp -r widget.git small.git");
        let push = both(empty, "push -q URL main");
        let clone = both("rm -rf copy", "clone -q URL copy");
        println!(
            "git over {}, {megabytes} MB: push {:.2} s, {:.2} of direct; clone {:.2} s, {:.2} of direct; daemon peak {} MiB",
            if over_ssh { "SSH" } else { "HTTPS" },
            push.1,
            push.1 / push.0,
            clone.1,
            clone.1 / clone.0,
            peak_mib(rig)
        );
    }
}
