use std::{
    net::TcpListener,
    process::{Child, Stdio},
};

use esclusa_testkit::wait_for;

use super::*;

struct Sshd(Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// On loopback, with two host keys. It returns its port, and answers every command with its words.
fn sshd(rig: &Rig) -> (Sshd, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (folder, config, log) =
        (dot_ssh(rig, ""), rig.root.join("sshd_config"), rig.root.join("sshd.log"));
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {0}host\nHostKey {0}host-ecdsa\nPidFile none\n\
         AuthorizedKeysFile {0}id_ed25519.pub\nStrictModes no\nUsePAM no\nPermitUserRC no\n\
         AuthenticationMethods publickey\nPermitOpen 127.0.0.1:{port}\n\
         ForceCommand echo \"got $SSH_ORIGINAL_COMMAND\"\n",
        folder.display()
    );
    write(&config, settings);
    write(&log, "");
    // Under root, sshd wants the empty folder that its package's service makes.
    if rustix::process::geteuid().is_root() {
        fs::create_dir_all("/run/sshd").unwrap();
    }
    let mut command = rig.program("/usr/sbin/sshd");
    command.arg("-Df").arg(config).arg("-E").arg(&log).stdin(Stdio::null());
    let mut server = Sshd(command.spawn().unwrap());
    wait_for("sshd", || {
        assert!(server.0.try_wait().unwrap().is_none(), "{}", read(&log));
        read(&log).contains("Server listening").then_some(())
    });
    (server, port)
}

#[test]
fn an_imported_host_is_reached_through_its_jump_host_with_no_card_for_a_host_key() {
    let rig = with_config("");
    key(&rig, "host", &[]);
    let pinned = key(&rig, "host-ecdsa", &["-t", "ecdsa"]);
    let (_server, port) = sshd(&rig);
    let config = format!(
        "Host app.1\n ProxyJump edge\n HostKeyAlias app\nHost *\n HostName 127.0.0.1\n Port {port}\n"
    );
    write(dot_ssh(&rig, "config"), config);
    write(dot_ssh(&rig, "known_hosts"), format!("app,[127.0.0.1]:{port} {pinned}\n"));
    assert_eq!(import_ssh(&rig, &["--yes"]).status, 0);

    let agent = rig.command(&["run", "--", "ssh", "-n", "app.1", "uptime"]).spawn().unwrap();
    let card = rig.answer(&["approve"]).to_string();
    assert!(card.contains("uptime") && !card.contains("SHA256"), "{card}");
    let output = agent.wait_with_output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "got uptime\n", "{output:?}");
}
