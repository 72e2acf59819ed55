//! A clone and its server, with what passes between them.

use std::{
    collections::BTreeMap,
    fs, io,
    ops::ControlFlow,
    path::PathBuf,
    process::{Command, Output},
};

use esclusa_git::{
    Advertisement, Commands, Error, Look, Objects, Pack, PackReader, RemoteObjects, Review, Stored,
    review, serve_objects,
};
use esclusa_protocol::Push;

const PRELUDE: &str = r#"set -eu
put() { mkdir -p "$(dirname "$1")"; echo "${2:-$1}" > "$1"; git add -A; git commit -qm "$1"; }
"#;

pub struct World(tempfile::TempDir);

pub struct Sent {
    pub advertisement: Vec<u8>,
    pub request: Vec<u8>,
}

impl World {
    pub fn empty(hash: &str) -> Self {
        let world = Self(tempfile::tempdir().unwrap());
        let config = "[user]\nname = Ada\nemail = ada@example.test\n[init]\ndefaultBranch = main\n\
            [receive]\nadvertisePushOptions = true\n[gc]\nauto = 0\n[core]\nquotePath = false\n";
        fs::write(world.path(".gitconfig"), config).unwrap();
        fs::create_dir(world.path("work")).unwrap();
        world.sh(&format!(
            "git init -q --object-format={hash}; git init -q --bare --object-format={hash} ../up
            git remote add origin ../up"
        ));
        world
    }

    /// With two commits on `main` at both ends.
    pub fn new() -> Self {
        let world = Self::empty("sha1");
        world.sh("put .github/workflows/ci.yml; put src/a; git push -q origin main");
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, script: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(format!("{PRELUDE}{script}")).current_dir(self.path("work"));
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell.env("HOME", self.0.path()).env("GIT_CONFIG_NOSYSTEM", "1").output().unwrap()
    }

    pub fn sh(&self, script: &str) -> String {
        let output = self.run(script);
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
    }

    pub fn advertisement(&self) -> Vec<u8> {
        self.run("git receive-pack --advertise-refs ../up").stdout
    }

    pub fn send(&self, arguments: &str) -> Sent {
        let advertisement = self.advertisement();
        self.sh(&format!(
            "git push -q --no-thin --receive-pack='tee ~/request | git receive-pack' {arguments}"
        ));
        Sent { advertisement, request: fs::read(self.path("request")).unwrap() }
    }

    pub fn push(&self, arguments: &str) -> Push {
        self.review(&self.send(arguments)).push
    }

    pub fn review(&self, sent: &Sent) -> Review {
        sent.review(&mut self.objects("work/.git/objects"))
    }

    pub fn objects(&self, folder: &str) -> impl Objects + use<> {
        let ((questions, asking), (answers, answering)) =
            (io::pipe().unwrap(), io::pipe().unwrap());
        let folders = [self.path("nowhere"), self.path(folder)];
        std::thread::spawn(move || serve_objects(&folders, questions, answering));
        RemoteObjects::new(answers, asking)
    }
}

impl Sent {
    pub fn review(&self, objects: &mut dyn Objects) -> Review {
        self.try_review(objects).unwrap()
    }

    pub fn try_review(&self, objects: &mut dyn Objects) -> Result<Review, Error> {
        let (commands, pack, stored) = self.read(4096, &mut Seen::default())?;
        Ok(review(&commands, &Advertisement::parse(&self.advertisement)?, &pack, &stored, objects))
    }

    pub fn read(&self, chunk: usize, look: &mut dyn Look) -> Result<(Commands, Pack, Held), Error> {
        let (commands, end) = Commands::parse(&self.request)?.ok_or(Error::Protocol("short"))?;
        let stored = Held(self.request[end..].to_vec());
        let mut pack = Pack::empty(&commands);
        if commands.expects_pack() {
            let mut reader = PackReader::new(&commands);
            for piece in stored.0.chunks(chunk) {
                reader.push(piece, look)?;
            }
            pack = reader.finish(&stored, look)?;
        }
        Ok((commands, pack, stored))
    }
}

pub struct Held(pub Vec<u8>);

impl Stored for Held {
    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        // Short reads, as at the end of a piece of a sealed file.
        let room = into.len().min(5000 - offset as usize % 5000);
        io::Read::read(&mut &self.0[offset as usize..], &mut into[..room])
    }
}

#[derive(Default)]
pub struct Seen {
    current: Vec<u8>,
    pub objects: BTreeMap<String, Vec<u8>>,
    pub ends: usize,
}

impl Look for Seen {
    fn bytes(&mut self, piece: &[u8]) -> ControlFlow<()> {
        self.current.extend_from_slice(piece);
        ControlFlow::Continue(())
    }

    fn end(&mut self, id: &str) {
        self.objects.insert(id.to_owned(), std::mem::take(&mut self.current));
        self.ends += 1;
    }
}

pub fn subjects(push: &Push) -> Vec<&str> {
    push.commits.iter().map(|commit| commit.subject.as_str()).collect()
}

pub fn diff(push: &Push) -> String {
    String::from_utf8_lossy(&push.diff).into_owned()
}

pub fn admits(push: &Push, words: &str) -> bool {
    push.gaps.iter().any(|gap| gap.contains(words))
}

pub fn line(text: &str) -> String {
    format!("{:04x}{text}", text.len() + 4)
}
