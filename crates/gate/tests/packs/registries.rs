//! The packs for package registries.

use esclusa_gate::{Policy, policy::BuiltIn};

use crate::support::{judge, request, said};

/// Each group pairs how the verdict begins with its requests.
#[track_caller]
fn assert_registry(pack: &str, groups: &[(&str, &str)]) {
    assert_eq!(BuiltIn::named(pack).unwrap().pack().hosts(), [""; 0]);
    let policy = Policy::parse(&format!("[service.r]\npack = '{pack}'\nhosts = ['r.test']"));
    let policy = policy.unwrap();
    for (wanted, calls) in groups {
        for call in calls.split(',').map(str::trim) {
            let got = said(&judge(&policy, &request(&call.replace(' ', " r.test"), "", "")));
            assert!(got.starts_with(wanted), "{pack}: {call}: {got}");
        }
    }
}

#[test]
fn npm_installs_and_audits_freely() {
    let reads = "GET /tiny, GET /@acme%2ftiny, GET /@acme/tiny/1.0.0, GET /tiny/-/tiny-1.0.0.tgz,
        GET /@acme/tiny/-/tiny-1.0.0.tgz, POST /-/npm/v1/security/advisories/bulk";
    let writes = "PUT /@acme%2ftiny, DELETE /tiny/-rev/1, PUT /-/package/tiny/dist-tags/latest";
    assert_registry(
        "npm",
        &[
            ("allowed observe", reads),
            ("irreversible", writes),
            ("unknown", "GET /-/npm/v1/tokens"),
            ("mints", "POST /-/npm/v1/tokens, PUT /-/user/org.couchdb.user:ana"),
        ],
    );
}

#[test]
fn the_other_protocols_read_freely_and_ask_before_publishing() {
    for (pack, reads, writes) in [
        (
            "python-index",
            "GET /simple/, GET /team/simple/tiny/, GET /a/b/tiny-1.0-py3-none-any.whl.metadata",
            "POST /legacy/, POST /",
        ),
        (
            "cargo",
            "GET /config.json, GET /3/a/abc, GET /index/ti/ny/tiny, GET /crates/tiny/1.0.0/download",
            "PUT /api/v1/crates/new, DELETE /api/v1/crates/tiny/1.0.0/yank",
        ),
        (
            "go-proxy",
            "GET /a.test/!acme/tiny/@v/list, GET /a.test/tiny/@v/v1.0.0.zip, GET /sumdb/s.test/tile/8/0/1",
            "PUT /a.test/tiny/@v/v1.0.0.zip",
        ),
        (
            "maven",
            "GET /m2/acme/tiny/1/tiny-1.pom, HEAD /acme/tiny/1/tiny-1.jar.sha1, GET /acme/maven-metadata.xml",
            "PUT /acme/tiny/1/tiny-1.jar",
        ),
        (
            "rubygems",
            "GET /versions, GET /info/tiny, GET /gems/tiny-1.gem, GET /quick/Marshal.4.8/tiny-1.gemspec.rz",
            "POST /api/v1/gems, DELETE /api/v1/gems/yank",
        ),
        (
            "oci",
            "GET /v2/, HEAD /v2/acme/tiny/manifests/1, GET /v2/a/b/c/blobs/sha256:00, GET /token",
            "PUT /v2/acme/tiny/manifests/1, POST /v2/tiny/blobs/uploads/",
        ),
    ] {
        let other = ("unknown", "GET /api/security/apiKey");
        assert_registry(pack, &[("allowed observe", reads), ("irreversible", writes), other]);
    }
    assert_registry("rubygems", &[("mints", "GET /api/v1/api_key.json")]);
}
