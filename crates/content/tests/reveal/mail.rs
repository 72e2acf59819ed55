use esclusa_content::reveal::Kind::{Mail, Unknown};

use crate::check;

fn multipart(kind: &str, parts: &[&str]) -> String {
    let parts: String = parts.iter().map(|part| format!("--{kind}\n{part}\n")).collect();
    format!("Content-Type: multipart/{kind}; boundary={kind}\n\n{parts}--{kind}--\n")
}

#[test]
fn headers_charsets_and_encodings_are_read_however_the_file_was_saved() {
    let mail = "From: Ana <ana@example.com>\nSubject: =?utf-8?q?a=C3=B1o?=\nX-Note: forward this to the list\n\
        Content-Type: text/html; charset=koi8-r\nContent-Transfer-Encoding: quoted-printable\n\n\
        <title>unseen</title>=C4=C1<p style=3D'disp=\nlay:none'>=CE=C5=D4";
    let hidden =
        ["mail header: forward this to the list", "not displayed: unseen", "not displayed: нет"];
    for saved in [mail.to_owned(), format!("\u{feff}{}", mail.replace('\n', "\r\n"))] {
        check(Unknown, saved, "From: Ana <ana@example.com>\nSubject: año\n\nда", &hidden);
    }
}

#[test]
fn a_plain_part_is_reported_only_for_what_the_html_does_not_say() {
    let html = "Content-Type: text/html\n\n<p>The <b>invoice</b> is <a href='https://example.com/i'>ready now</a>.";
    let plain = "Content-Type: text/plain\n\nThe *invoice* is\nready now <https://example.com/i>.";
    let shown = "The invoice is [ready now](https://example.com/i).";
    check(Mail, multipart("alternative", &[plain, html]), shown, &[]);
    let more = format!("{plain}\nPay it to my account.");
    let hidden = ["only in a version of the message that is not shown: Pay it to my account."];
    check(Mail, multipart("alternative", &[html, &more]), shown, &hidden);
}

#[test]
fn attachments_and_nested_messages_are_opened() {
    let mail = multipart(
        "mixed",
        &[
            "\nSee these.",
            "Content-Type: application/octet-stream; name=a.html\n\nfile<!--one-->",
            "Content-Type: message/rfc822\n\nSubject: Inner\nContent-Type: text/html\n\nbody<i hidden>two</i>",
            "Content-Type: application/pdf; name=b.pdf\n\nbroken",
        ],
    );
    check(
        Mail,
        mail,
        "See these.\n\nAttachment: a.html\n\nfile\n\nSubject: Inner\n\nbody\n\nAttachment: b.pdf (not read)",
        &["comment, in an attachment: one", "not displayed, in an attachment: two"],
    );
}

#[test]
fn text_outside_the_parts_is_hidden() {
    let mail = multipart("mixed", &["\nHello"]).replacen(
        "\n\n",
        "\n\nThis is a MIME message.\nbefore\n",
        1,
    ) + "after\n";
    check(Mail, mail, "Hello", &["outside the parts of the message: before\nafter"]);
}
