//! One repository, `widget.git`, served as `app` over HTTPS and SSH, and a workspace that has it.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_testkit::{Mock, Rig, SECRET, full};
use http::Response;

use crate::{
    backend::backend,
    sshd::Sshd,
    support::outside,
    world::{World, user},
};

/// `save FILE [TEXT]` commits one file.
const SAVE: &str = r#"save() { mkdir -p "$(dirname "$1")"; echo "${2:-$1}" >> "$1"; git add "$1"; git commit -qm "Save $1"; }"#;

pub struct Forge {
    pub rig: Rig,
    pub host: Sshd,
    pub web: Mock,
    pub over_ssh: bool,
    /// Of `origin`.
    pub url: String,
}

/// Makes a test of `check` for each transport.
#[macro_export]
macro_rules! over_both {
    ($(fn $name:ident($forge:ident) $check:block)*) => {$(
        mod $name {
            use super::*;

            fn check($forge: &Forge) $check

            #[test]
            fn over_https() {
                check(&Forge::new(false));
            }

            #[test]
            fn over_ssh() {
                check(&Forge::new(true));
            }
        }
    )*};
}

impl Forge {
    pub fn new(over_ssh: bool) -> Self {
        Self::of(user(), over_ssh)
    }

    pub fn of(rig: Rig, over_ssh: bool) -> Self {
        let World { rig, host } = World::of(rig);
        let (served, path) = (host.home.clone(), rig.env["PATH"].clone());
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("bot:{SECRET}")));
        let web = Mock::answering(move |seen| {
            if seen.host.starts_with("a.test") && seen.header("authorization") != login {
                return Response::builder().status(401).body(full("")).unwrap();
            }
            tokio::task::block_in_place(|| backend(&served, &path, seen))
        });
        let url = if over_ssh { "app:widget.git".into() } else { web.url("a.test", "/widget.git") };
        let forge = Self { rig, host, web, over_ssh, url };
        forge.apply("", "", "");
        forge.outside(&format!(
            "git init -q; save README; save .github/workflows/ci.yml
            git clone -q --bare . ../host/home/widget.git; git remote add origin {}
            git update-ref refs/remotes/origin/main main",
            forge.url
        ));
        forge
    }

    /// With more for the service's table, for the host's, and after them.
    pub fn apply(&self, service: &str, host: &str, more: &str) {
        self.rig.apply(&format!(
            "[credential.a]\nkind = \"basic\"\nuser = \"bot\"
            [service.app]\nhosts = [\"a.test:{}\"]\ncredential = \"a\"\n{service}\n{}{host}\n{more}",
            self.web.port,
            self.host.pinned("app")
        ));
    }

    #[track_caller]
    pub fn outside(&self, script: &str) -> String {
        outside(&self.rig, &format!("{SAVE}\n{script}"))
    }

    /// Runs a script in the server's repository.
    #[track_caller]
    pub fn server(&self, script: &str) -> String {
        self.outside(&format!("cd ../host/home/widget.git; {script}"))
    }

    /// The server's refs and every object that it has.
    pub fn state(&self) -> String {
        self.server("git for-each-ref; git cat-file --batch-all-objects --batch-check")
    }

    pub fn shell(&self, flags: &[&str]) -> esclusa_testkit::Shell {
        let mut shell = self.rig.shell(flags);
        shell.run(SAVE);
        shell
    }

    /// An unattended session that may change every ref.
    pub fn trusted(&self) -> esclusa_testkit::Shell {
        self.shell(&["--unattended", "--allow", "app:widget@*"])
    }

    #[track_caller]
    pub fn assert_has(&self, name: &str) {
        let ask = format!("git rev-parse {name}");
        assert_eq!(self.server(&ask), self.outside(&ask));
    }
}
