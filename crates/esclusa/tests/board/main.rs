//! The terminal console and notifications, through the real binary.

#![expect(clippy::unwrap_used, reason = "tests")]

mod keyboard;
mod notify;

use esclusa_testkit::{Mock, Rig, Shell};

struct World {
    rig: Rig,
    mock: Mock,
}

impl World {
    fn new(policy: &str) -> Self {
        let world = Self { rig: Rig::new(env!("CARGO_BIN_EXE_esclusa")), mock: Mock::ok() };
        let routes = r#"[{ match = "POST /to/{who}", class = "disclose", target = "{who}" }]"#;
        world.rig.set_up(&format!(
            "{policy}\n[service.chat]\nhosts = ['a.test:{}']\nroutes = {routes}",
            world.mock.port
        ));
        world
    }

    /// Begins a write that asks. `body` is in `printf`'s form.
    fn write(&self, agent: &mut Shell, who: &str, body: &str) {
        let url = self.mock.url("a.test", &format!("/to/{who}"));
        agent.begin(&format!("printf '{body}' | curl -sS --data-binary @- {url}"));
    }
}
