//! A host: the system's `sshd`, started for each connection to a port on loopback.
//!
//! It runs in a user namespace with a password file of its own, so whoever runs the tests, its
//! account is `deploy`, with a scratch home.

use std::{
    fs,
    net::{Ipv4Addr, TcpListener},
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use esclusa_testkit::Rig;

use crate::support::outside;

const SSHD: &str = "/usr/sbin/sshd";

pub struct Sshd {
    pub port: u16,
    pub folder: PathBuf,
    pub home: PathBuf,
    open: Arc<AtomicUsize>,
}

impl Sshd {
    /// Takes the keys in `authorized`, beside the workspace.
    pub fn start(rig: &Rig, name: &str) -> Self {
        assert!(Path::new(SSHD).exists(), "sshd is missing: run scripts/install-peers");
        let folder = rig.root.join(name);
        let (at, root) = (folder.display(), rig.root.display());
        outside(
            rig,
            &format!(
                "mkdir -p {at}/home; cd {at}; touch log
                for type in ed25519 ecdsa; do ssh-keygen -q -N '' -t $type -f $type; done
                echo 'deploy:x:1000:1000::{at}/home:/bin/sh' > passwd
                printf '%s\\n' 'HostKey {at}/ed25519' 'HostKey {at}/ecdsa' 'LogLevel DEBUG1' \
                  'AuthorizedKeysFile {root}/authorized' 'StrictModes no' 'UsePAM no' \
                  'AcceptEnv *' 'X11Forwarding yes' 'Subsystem sftp internal-sftp' > config"
            ),
        );
        let mut command = rig.program("bwrap");
        command
            .args("--unshare-user --uid 1000 --gid 1000 --unshare-pid --dev-bind / /".split(' '))
            .args(["--proc", "/proc", "--ro-bind", &format!("{at}/passwd"), "/etc/passwd"])
            .args([SSHD, "-i", "-f", &format!("{at}/config"), "-E", &format!("{at}/log")]);

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (port, open) = (listener.local_addr().unwrap().port(), Arc::<AtomicUsize>::default());
        let sshd = Self { port, home: folder.join("home"), folder, open: open.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().map(Result::unwrap) {
                socket.set_nodelay(true).unwrap();
                let (socket, open) = (OwnedFd::from(socket), open.clone());
                open.fetch_add(1, SeqCst);
                command.stdin(socket.try_clone().unwrap()).stdout(socket);
                let mut child = command.spawn().unwrap();
                // Or the command would keep the connection open.
                command.stdin(Stdio::null()).stdout(Stdio::null());
                thread::spawn(move || child.wait().map(|_| open.fetch_sub(1, SeqCst)));
            }
        });
        sshd
    }

    /// An `[ssh]` table for it, with no `host_key`.
    pub fn table(&self, name: &str) -> String {
        let address = format!("address = \"127.0.0.1:{}\"", self.port);
        format!("[ssh.{name}]\n{address}\nuser = \"deploy\"\ncredential = \"key\"\n")
    }

    pub fn pinned(&self, name: &str) -> String {
        format!("{}host_key = {:?}\n", self.table(name), self.key("ed25519"))
    }

    pub fn key(&self, kind: &str) -> String {
        fs::read_to_string(self.folder.join(format!("{kind}.pub"))).unwrap().trim().to_owned()
    }

    pub fn fingerprint(&self, rig: &Rig) -> String {
        outside(rig, &format!("ssh-keygen -lf {}/ed25519 | cut -d' ' -f2", self.folder.display()))
    }

    pub fn change_key(&self, rig: &Rig) {
        let key = self.folder.join("ed25519").display().to_string();
        outside(rig, &format!("rm {key}; ssh-keygen -q -N '' -t ed25519 -f {key}"));
    }

    pub fn open_connections(&self) -> usize {
        self.open.load(SeqCst)
    }

    /// Requests to authenticate, by any method and with any result.
    pub fn attempts(&self) -> usize {
        self.logged("userauth-request for user")
    }

    pub fn logins(&self) -> usize {
        self.logged("Accepted publickey")
    }

    pub fn commands(&self) -> usize {
        self.logged("Starting session:")
    }

    pub fn logged(&self, words: &str) -> usize {
        fs::read_to_string(self.folder.join("log")).unwrap().matches(words).count()
    }

    /// A file in the account's home.
    pub fn file(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.home.join(name)).ok()
    }
}
