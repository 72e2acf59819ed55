//! Targets from queries, bodies and messages.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use esclusa_gate::Policy;

use crate::support::{FORM, JSON, check, judge, request, said};

const POLICY: &str = r#"
[service.a]
hosts = ["a.test"]
routes = [
  { match = "* /post", class = "disclose", target = "{arg.channel}" },
  { match = "POST /invite", class = "disclose", target = ["{body.guests.*.email:lower}", "{body.also:split?}"] },
  { match = "POST /send", mail = "body.raw", class = "disclose", target = "{mail.recipients}" },
  { match = "POST /upload", mail = "body", class = "disclose", target = "{mail.recipients}" },
  { match = "GET /pods", class = "private-read" },
  { match = "GET /pods", when = [{ "query.exec" = "*" }, { "header.x-mode" = ["run*"] }], class = "irreversible" },
  { match = "GET /pods", when = { "query.token" = "new" }, class = "mint" },
]"#;

#[test]
fn a_target_comes_from_the_query_a_form_or_json() {
    let policy = Policy::parse(POLICY).unwrap();
    let forms = "
        GET a.test/post?channel=C1 => disclose a:C1
        POST a.test/post text=a;b&channel=C%31 => disclose a:C1
        POST a.test/invite guests[0][email]=A@x&guests[1][email]=b@x&also=c@x,+d@x => disclose a:a@x a:b@x a:c@x a:d@x
        GET a.test/pods?watch=1 => allowed private-read a:pods
        GET a.test/pods?exec => irreversible a:pods";
    check(&policy, FORM, forms);
    let json = r#"
        POST a.test/post {"channel":7} => disclose a:7
        POST a.test/invite {"guests":[{"email":"a@x"},{"email":"A@x"}],"also":null} => disclose a:a@x"#;
    check(&policy, JSON, json);
    check(&policy, "x-mode: Running", "GET a.test/pods => irreversible a:pods");
}

#[test]
fn a_value_that_a_server_might_read_otherwise_is_never_a_target() {
    let policy = Policy::parse(&format!("{POLICY}\n[scope]\nallow = ['a:C1', 'a:a@x']")).unwrap();
    let forms = r#"
        POST a.test/post channel=C1 => allowed disclose a:C1
        POST a.test/post text=hello => unknown
        POST a.test/post channel= => unknown
        POST a.test/post channel=C1&channel=C2 => unknown
        POST a.test/post channel=C1&Channel=C2 => unknown
        POST a.test/post channel=C1&channel[]=C2 => unknown
        POST a.test/post channel=C1&[channel]=C2 => unknown
        POST a.test/post channel=C1&text=a;channel=C2 => unknown
        POST a.test/post?channel=C2 channel=C1 => unknown
        POST a.test/post {"channel":"C2","x":"&channel=C1&"} => unknown
        POST a.test/invite guests[0][email]=a@x&guests=b@x => unknown
        GET a.test/pods?token=old&token=new => mints-credential"#;
    check(&policy, FORM, forms);
    let json = r#"
        POST a.test/post {"channel":"C1"} => allowed disclose a:C1
        POST a.test/post {"channel":"C1","channel":"C2"} => ambiguous-request
        POST a.test/post {"channel":"C1","CHANNEL":"C2"} => unknown
        POST a.test/post {"channel":["C1","C2"]} => unknown
        POST a.test/post {"channel":"C1"}{"channel":"C2"} => unknown
        POST a.test/post?channel=C1 {"channel":"C2" => unknown
        POST a.test/invite {"guests":[]} => unknown
        POST a.test/invite {"guests":[{"email":"a@x"},{"id":7}]} => unknown
        POST a.test/invite {"guests":[{"email":"a@x"}],"alſo":"b@x"} => unknown"#;
    check(&policy, JSON, json);
    for more in ["\ncontent-encoding: gzip", "; charset=utf-7", "\ncontent-type: text/plain"] {
        check(&policy, &format!("{JSON}{more}"), r#"POST a.test/post {"channel":"C1"} => unknown"#);
    }
    let many: String =
        (0..201).map(|number| format!("guests[{number}][email]={number}&")).collect();
    check(&policy, FORM, &format!("POST a.test/invite {many} => unknown"));
}

#[test]
fn a_message_goes_to_each_of_its_recipients_or_asks() {
    let policy = Policy::parse(POLICY).unwrap();
    let cases = [
        (
            "To: Ann <A@x.test>,\r\n b@x.test\r\ncc: \"c@x.test\" <c@x.test>\r\nBcc: Team: d@x.test;",
            "disclose a:a@x.test a:b@x.test a:c@x.test a:d@x.test",
        ),
        ("To: =?utf-8?B?w4lsaQ==?= <a@x.test>\nBcc: \nSubject: hi", "disclose a:a@x.test"),
        ("Subject: nobody", "unknown"),
        ("To: a@x.test\r\nTo: b@x.test", "unknown"),
        ("To: a@x.test\r\nBcc : b@x.test", "unknown"),
        ("To: a@x.test\r\nBcc: root", "unknown"),
        ("To: a@x.test\r\nSubject: a\rBcc: b@x.test", "unknown"),
        ("To: a@x.test\r\nResent-To: b@x.test", "unknown"),
        ("To: b@x.test <a@x.test>", "unknown"),
        ("To: \"b@x.test\"@x.test", "unknown"),
    ];
    for (headers, wanted) in cases {
        let message = format!("{headers}\r\n\r\nTo: text@x.test\r\n");
        let wrapped = format!(r#"{{"raw":"{}"}}"#, BASE64_URL_SAFE_NO_PAD.encode(&message));
        let whole = request("POST a.test/upload", "content-type: message/rfc822", &message);
        for action in [request("POST a.test/send", JSON, &wrapped), whole] {
            assert_eq!(said(&judge(&policy, &action)), wanted, "{headers}");
        }
    }
}
