//! `git http-backend`, as the answer of a mock.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread,
};

use esclusa_testkit::{Body, Seen, full};
use http::Response;

pub fn backend(served: &Path, search_path: &str, seen: &Seen) -> Response<Body> {
    let (path, query) = seen.path.split_once('?').unwrap_or((&seen.path, ""));
    let mut child = Command::new("git")
        .arg("http-backend")
        .env_clear()
        .env("GIT_PROJECT_ROOT", served)
        .envs([
            ("PATH", search_path),
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "bot"),
            ("REQUEST_METHOD", &seen.method),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", seen.header("content-type")),
            ("HTTP_CONTENT_ENCODING", seen.header("content-encoding")),
            ("HTTP_GIT_PROTOCOL", seen.header("git-protocol")),
        ])
        // The repositories of an unprivileged user are served by whoever runs the tests.
        .env("GIT_CONFIG_PARAMETERS", "'safe.directory'='*'")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, body) = (child.stdin.take().unwrap(), seen.body.clone());
    thread::spawn(move || input.write_all(&body));
    let mut output = child.wait_with_output().unwrap().stdout;
    let body = output.split_off(output.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8(output).unwrap();
    let fields = head.lines().filter_map(|line| line.split_once(": "));
    let response = fields.fold(Response::builder(), |response, (name, value)| match name {
        "Status" => response.status(&value[..3]),
        _ => response.header(name, value),
    });
    response.body(full(body)).unwrap()
}
