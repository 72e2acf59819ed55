//! A real pseudo-terminal, with an emulator as its screen.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{Winsize, tcsetwinsize},
};

use crate::{PATIENCE, Rig, wait_for};

const CURSOR_QUERY: &[u8] = b"\x1b[6n";

pub struct Pty {
    pub child: Child,
    master: Arc<Mutex<Option<File>>>,
    screen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

impl Pty {
    /// Runs a program as the leader of a new terminal of 40 rows and 120 columns.
    pub fn start(rig: &Rig, program: &[&str]) -> Self {
        let master =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&master).unwrap();
        tcsetwinsize(&master, size(40, 120)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = File::from(
            rustix::fs::open(pty::ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap(),
        );
        // A script's background job ignores Ctrl-C, and so would all that it starts.
        let mut command: Command = rig.program("/usr/bin/env");
        command
            .args(["--default-signal=INT,QUIT", "setsid", "--ctty"])
            .args(program)
            .env("TERM", "xterm-256color");
        let child = command
            .stdin(slave.try_clone().unwrap())
            .stdout(slave.try_clone().unwrap())
            .stderr(slave)
            .spawn()
            .unwrap();
        rustix::io::ioctl_fionbio(&master, true).unwrap();

        let screen = Arc::new(Mutex::new((vt100::Parser::new(side(40), side(120), 0), Vec::new())));
        let pty = Self {
            child,
            master: Arc::new(Mutex::new(Some(master.into()))),
            screen: screen.clone(),
        };
        let master = pty.master.clone();
        thread::spawn(move || {
            while draw(&master, &screen).is_some() {
                thread::sleep(Duration::from_millis(2));
            }
        });
        pty
    }

    /// `esclusa` with these arguments.
    pub fn esclusa(rig: &Rig, args: &[&str]) -> Self {
        Self::start(rig, &[&[rig.binary.to_str().unwrap()], args].concat())
    }

    pub fn send(&self, keys: &str) {
        self.master.lock().as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    pub fn screen(&self) -> String {
        self.screen.lock().0.screen().contents()
    }

    /// Every byte that the terminal was sent.
    pub fn received(&self) -> Vec<u8> {
        self.screen.lock().1.clone()
    }

    #[track_caller]
    pub fn expect(&self, text: &str) -> String {
        let start = Instant::now();
        loop {
            let screen = self.screen();
            if screen.contains(text) {
                return screen;
            }
            assert!(
                start.elapsed() < PATIENCE,
                "{text:?} did not appear on this screen:\n{screen}"
            );
            thread::sleep(Duration::from_millis(10));
        }
    }

    /// Answers the card on the screen as a person does, and returns that screen.
    #[track_caller]
    pub fn answer(&self, key: &str) -> String {
        let card = self.expect("Press a key to choose");
        self.send(key);
        self.expect("Enter confirms");
        self.send("\r");
        card
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.screen.lock().0.screen_mut().set_size(side(rows), side(columns));
        tcsetwinsize(self.master.lock().as_ref().unwrap(), size(rows, columns)).unwrap();
    }

    pub fn hang_up(&self) {
        self.master.lock().take();
    }

    pub fn status(&mut self) -> Option<i32> {
        wait_for("the program to end", || self.child.try_wait().unwrap()).code()
    }
}

/// `None` once the terminal has been hung up.
fn draw(master: &Mutex<Option<File>>, screen: &Mutex<(vt100::Parser, Vec<u8>)>) -> Option<()> {
    let (mut master, mut buffer) = (master.lock(), vec![0; 1 << 16]);
    let master = master.as_mut()?;
    let length = master.read(&mut buffer).unwrap_or(0);
    let (emulator, received) = &mut *screen.lock();
    for byte in &buffer[..length] {
        emulator.process(&[*byte]);
        received.push(*byte);
        if received.ends_with(CURSOR_QUERY) {
            let (row, column) = emulator.screen().cursor_position();
            master.write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes()).ok()?;
        }
    }
    Some(())
}

fn side(cells: u16) -> std::num::NonZeroU16 {
    cells.try_into().unwrap()
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

impl Drop for Pty {
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
