//! What a process holds of the machine.

use std::{fs, thread, time::Duration, time::Instant};

use esclusa_testkit::{PATIENCE, Rig};

#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// Without the pages of the program's file.
    pub kib: usize,
    pub descriptors: usize,
    pub threads: usize,
    pub children: usize,
}

pub fn daemon(rig: &Rig) -> u32 {
    rig.json(&["status"])["pid"].to_string().parse().unwrap()
}

impl Held {
    pub fn by(pid: u32) -> Self {
        let list = |name| fs::read_dir(format!("/proc/{pid}/{name}")).unwrap().flatten();
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let kib = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap();
        let is_child = |process: &fs::DirEntry| {
            fs::read_to_string(process.path().join("status"))
                .is_ok_and(|status| status.contains(&format!("\nPPid:\t{pid}\n")))
        };
        Self {
            kib: kib.parse().unwrap(),
            descriptors: list("fd").count(),
            threads: list("task").count(),
            children: fs::read_dir("/proc").unwrap().flatten().filter(is_child).count(),
        }
    }

    pub fn and_mib(self, more: usize) -> Self {
        Self { kib: self.kib + (more << 10), ..self }
    }

    /// Waits until the process holds no more than this of anything.
    #[track_caller]
    pub fn is_enough_for(self, pid: u32) -> Self {
        let figures = |it: Self| [it.kib, it.descriptors, it.threads, it.children];
        let start = Instant::now();
        loop {
            let now = Self::by(pid);
            if figures(now).into_iter().zip(figures(self)).all(|(now, most)| now <= most) {
                return now;
            }
            assert!(start.elapsed() < PATIENCE, "{now:?} is more than {self:?}");
            thread::sleep(Duration::from_millis(20));
        }
    }
}
